#include "screen.h"

#include "tool.h"
#include "views.h"
#include "watch.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

enum { TOP_LINES = 2, BOTTOM_LINES = 1, ESCAPE = 27, FIRST_INTERVAL_US = 250000 };

typedef enum cover { COVER_NONE, COVER_DETAILS, COVER_HELP } cover;

typedef struct display {
    watch host;
    view view;
    cover cover;
    uint64_t detailed; /* the inode of the socket whose details are shown */
    sheet page;
    int top;    /* the first line that is shown */
    int cursor; /* the chosen line, or -1 */
    bool is_paused;
    bool is_done;
} display;

static const char *const help_lines[][2] = {
    { "1-7, Tab", "Choose a view. The arrow and page keys move in it." },
    { "Enter", "Show every counter of the chosen line's socket; Esc goes back." },
    { "Space", "Pause, and go on." },
    { "q", "Quit." },
    { "", " " },
    { "DATA", "Payload a second, without headers or repairs. A dot is zero." },
    { "LOST", "Packets that were never repaired, since the socket opened." },
    { "LOST-MSG", "The messages in them; + means at least so many." },
    { "BACKLOG", "How far a program is behind what it could have read." },
    { "HOST-DROP", "Packets that this host's kernel dropped for a full socket buffer." },
    { "MISSED", "Packets that did not arrive the first time, of all sent lately." },
    { "REPAIR-P99", "99% of repairs lately came within this time." },
    { "P50 to MAX", "Delivery times lately, of a source with send-timestamps=on." },
    { "WINDOW", "How full the transmit window, or the fullest receive window, is." },
    { "LIMITED", "Time that sending waited: for its rate, flow or congestion control." },
    { "WHY", "What keeps a source under congestion control from going faster." },
    { "ASKED", "Packets that a receiver's NAKs asked for." },
    { "UNSYNCED", "Messages in a journal that a power cut could still take." },
    { "DISK-WAIT", "The share of time that sending waited for the journal." },
    { "PROACTIVE", "32+3 is 3 parity packets, unasked, after every 32 of data." },
    { "ON-DEMAND", "The size of the groups whose parity receivers may ask for." },
    { "SHARE", "Its part of all the repair requests that the socket got lately." },
    { "UNREAD", "Packets that it has yet to read, under flow control." },
    { "PEAK", "The highest bar of a row of history, to which the others are scaled." },
    { "ENDED", "When a socket was found closed, or its process dead." },
    { "", " " },
    { "Lately", "The last 30 to 60 seconds; at first, since the socket opened." },
};

static int body_height(void)
{
    return MAX(LINES - TOP_LINES - BOTTOM_LINES, 1);
}

static void lay_out_details(display *self)
{
    g_autoptr(GPtrArray) sockets = view_open_and_ended(self->host.latest);

    for (guint i = 0; i < sockets->len; i++) {
        if (((const socket_view *)sockets->pdata[i])->inode == self->detailed) {
            view_details(&self->page, sockets->pdata[i]);
            return;
        }
    }
    sheet_add(&self->page, STYLE_TITLE, "This socket has closed.");
}

static void lay_out(display *self)
{
    sheet_free(&self->page);
    self->page = sheet_new(COLS);
    if (self->cover == COVER_DETAILS)
        lay_out_details(self);
    else if (self->cover == COVER_NONE)
        view_lay_out(&self->page, self->host.latest, self->view, body_height());
    for (size_t i = 0; self->cover == COVER_HELP && i < G_N_ELEMENTS(help_lines); i++)
        sheet_add(&self->page, STYLE_PLAIN, "%-12s%s", help_lines[i][0], help_lines[i][1]);
}

static const sheet_line *line_at(const display *self, int index)
{
    bool exists = index >= 0 && index < (int)self->page.lines->len;
    return exists ? &g_array_index(self->page.lines, sheet_line, index) : NULL;
}

static attr_t attributes_of(style look)
{
    static const attr_t weights[] = { A_NORMAL, A_NORMAL, A_BOLD, A_NORMAL, A_BOLD };
    return weights[look] | (has_colors() ? COLOR_PAIR(look) : 0);
}

static void use_attributes(attr_t attributes)
{
    attrset((int)attributes);
}

static void draw_line(int row, attr_t attributes, const char *text)
{
    g_autofree char *fitting = text_cut(text, COLS);
    g_autofree char *local = g_locale_from_utf8(fitting, -1, NULL, NULL, NULL);

    if (!local)
        local = g_str_to_ascii(fitting, "C");
    mvhline(row, 0, ' ' | attributes, COLS);
    use_attributes(attributes);
    mvaddstr(row, 0, local);
    use_attributes(A_NORMAL);
}

static void draw_frame(const display *self)
{
    g_autofree char *summary = view_headline(self->host.latest);
    g_autofree char *headline = g_strconcat("pgmtop  ", summary, NULL);
    bool has_more = line_at(self, self->top + body_height()) != NULL;
    g_autofree char *keys =
        g_strconcat(self->is_paused ? "PAUSED  " : "", "q quit  ",
                    self->cover ? "Esc back" : "1-7 view  arrows+Enter details",
                    "  Space pause  ? help", has_more ? "  (more below)" : "", NULL);

    draw_line(0, A_BOLD, headline);
    move(1, 0);
    for (int i = 0; i < VIEW_KEYS && getcury(stdscr) == 1 &&
                    getcurx(stdscr) + text_width(view_name((view)i)) + 4 <= COLS;
         i++) {
        use_attributes(i == (int)self->view && !self->cover ? A_REVERSE
                                                            : attributes_of(STYLE_FAINT));
        printw(" %d %s ", i + 1, view_name((view)i));
    }
    draw_line(LINES - 1, A_REVERSE, keys);
}

static void draw(display *self)
{
    lay_out(self);
    int count = (int)self->page.lines->len;
    self->cursor = MIN(self->cursor, count - 1);
    self->top = CLAMP(self->top, 0, MAX(count - body_height(), 0));

    erase();
    for (int row = 0; row < body_height() && line_at(self, self->top + row); row++) {
        const sheet_line *line = line_at(self, self->top + row);
        bool is_chosen = self->top + row == self->cursor && line->socket;
        draw_line(TOP_LINES + row, attributes_of(line->style) | (is_chosen ? A_REVERSE : 0),
                  line->text);
    }
    draw_frame(self);
    refresh();
}

/* Moves to the next line that is about a socket; past the last of those, just scrolls. */
static void step(display *self, int direction)
{
    int index = self->cursor + direction;

    while (line_at(self, index) && !line_at(self, index)->socket)
        index += direction;
    if (self->cover || !line_at(self, index)) {
        self->top += direction;
        return;
    }
    self->cursor = index;
    self->top = CLAMP(self->top, index - body_height() + 1, index);
}

static void show(display *self, int which, cover over)
{
    self->view = (view)((which + VIEW_KEYS) % VIEW_KEYS);
    self->cover = over;
    self->top = 0;
    self->cursor = -1;
}

static void open_details(display *self)
{
    if (self->cursor < 0)
        step(self, 1);
    const sheet_line *line = line_at(self, self->cursor);
    if (line && line->socket && !self->cover) {
        self->detailed = line->socket->inode;
        show(self, (int)self->view, COVER_DETAILS);
    }
}

static void scroll_to(display *self, int top)
{
    self->top = top;
    self->cursor = self->cover ? -1 : MAX(MIN(top, (int)self->page.lines->len), 0) - 1;
}

static void handle_key(display *self, int key)
{
    switch (key) {
    case 'q':
    case 'Q':
        self->is_done = true;
        break;
    case ' ':
    case 'p':
        self->is_paused = !self->is_paused;
        break;
    case '?':
    case 'h':
    case KEY_F(1):
        show(self, (int)self->view, self->cover == COVER_HELP ? COVER_NONE : COVER_HELP);
        break;
    case ESCAPE:
    case KEY_BACKSPACE:
        show(self, self->cover ? (int)self->view : VIEW_OVERVIEW, COVER_NONE);
        break;
    case '\t':
    case KEY_RIGHT:
        show(self, (int)self->view + 1, COVER_NONE);
        break;
    case KEY_BTAB:
    case KEY_LEFT:
        show(self, (int)self->view - 1, COVER_NONE);
        break;
    case 'j':
    case KEY_DOWN:
        step(self, 1);
        break;
    case 'k':
    case KEY_UP:
        step(self, -1);
        break;
    case KEY_NPAGE:
        scroll_to(self, self->top + body_height());
        break;
    case KEY_PPAGE:
        scroll_to(self, self->top - body_height());
        break;
    case KEY_HOME:
        scroll_to(self, 0);
        break;
    case KEY_END:
        scroll_to(self, (int)self->page.lines->len);
        break;
    case '\n':
    case KEY_ENTER:
        open_details(self);
        break;
    default:
        if (key >= '1' && key < '1' + VIEW_KEYS)
            show(self, key - '1', COVER_NONE);
        break;
    }
}

static SCREEN *start_terminal(void)
{
    SCREEN *terminal = newterm(NULL, stdout, stdin);

    if (!terminal)
        tool_fail("cannot draw on a terminal of type \"%s\"; set TERM, or use --once",
                  g_getenv("TERM") ? g_getenv("TERM") : "");
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(50);
    curs_set(0);
    if (has_colors() && start_color() == OK) {
        short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
        init_pair(STYLE_FAINT, COLOR_CYAN, background);
        init_pair(STYLE_TITLE, background < 0 ? -1 : COLOR_WHITE, background);
        init_pair(STYLE_WARNING, COLOR_YELLOW, background);
        init_pair(STYLE_PROBLEM, COLOR_RED, background);
    }
    return terminal;
}

static void wait_for_keys(display *self, gint64 deadline_us)
{
    struct pollfd inputs[] = { { STDIN_FILENO, POLLIN, 0 }, { tool_stop_fd(), POLLIN, 0 } };
    gint64 wait_ms = MAX(deadline_us - g_get_monotonic_time() + 999, 0) / 1000;

    poll(inputs, G_N_ELEMENTS(inputs), self->is_paused ? -1 : (int)wait_ms);
    self->is_done = tool_stopping() || (inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL));
    for (int key = getch(); key != ERR && !self->is_done; key = getch()) {
        handle_key(self, key);
        lay_out(self);
    }
}

int screen_run(gint64 interval_us)
{
    display self = { .cursor = -1 };
    SCREEN *terminal = start_terminal();
    gint64 next_look = 0;

    while (!self.is_done) {
        if (!self.is_paused && g_get_monotonic_time() >= next_look) {
            /* Rates are averages since opening until the second look, so that comes soon. */
            next_look = g_get_monotonic_time() +
                        (self.host.latest ? interval_us : MIN(interval_us, FIRST_INTERVAL_US));
            watch_advance(&self.host, host_view_scan());
        }
        draw(&self);
        wait_for_keys(&self, next_look);
    }
    endwin();
    delscreen(terminal);
    sheet_free(&self.page);
    watch_clear(&self.host);
    return TOOL_OK;
}
