/* pgmsync: a folder to any number of hosts. */
#include "pgmsync.h"

#include "logic/fleet.h"
#include "progress.h"

#include <unistd.h>

#define USUAL_TIMEOUT (60 * SECOND)

enum { NOT_GIVEN = G_MININT };

static int receivers = NOT_GIVEN;
static char **hosts;
static char *hosts_file;
static char *timeout;
static char **patterns;
static char *name;
static char *command;
static gboolean dry_run;
static gboolean deletes;
static gboolean owners;
static gboolean outside_links;
static gboolean stay;
static gboolean json;
static gboolean quiet;

static const GOptionEntry options[] = {
    { "receivers", 'n', 0, G_OPTION_ARG_INT, &receivers,
      "send: fail unless N hosts store everything", "N" },
    { "hosts", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &hosts,
      "send: fail unless these hosts do; names or addresses, with commas", "LIST" },
    { "hosts-file", 0, 0, G_OPTION_ARG_FILENAME, &hosts_file, "send: the same, one a line",
      "FILE" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "send: print the report as JSON", NULL },
    { "timeout", 't', 0, G_OPTION_ARG_STRING, &timeout,
      "send: give up on an absent or silent host (60s); recv: on a sender", "TIME" },
    { "exclude", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &patterns,
      "Neither send, write nor delete what matches ('*.o', /logs/)", "PATTERN" },
    { "dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Say what would change, and change nothing",
      NULL },
    { "delete", 0, 0, G_OPTION_ARG_NONE, &deletes,
      "recv: delete what the sender lacks; send: fail a host that keeps it", NULL },
    { "owners", 0, 0, G_OPTION_ARG_NONE, &owners, "recv, as root: set users and groups, by number",
      NULL },
    { "outside-links", 0, 0, G_OPTION_ARG_NONE, &outside_links,
      "recv: make symbolic links that lead out of the folder", NULL },
    { "stay", 0, 0, G_OPTION_ARG_NONE, &stay, "recv: take one transfer after another", NULL },
    { "run", 0, 0, G_OPTION_ARG_FILENAME, &command,
      "recv: run a shell command after each whole transfer", "COMMAND" },
    { "name", 0, 0, G_OPTION_ARG_FILENAME, &name, "recv: answer to this, not to the host's name",
      "NAME" },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print only trouble and the report", NULL },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmsync",
    .arguments = "send|recv ENDPOINT DIR",
    .summary = "Copies a folder, or one file, to any number of hosts at once, and sends only what\n"
               "some host lacks. Hosts may start late, or be restarted.\n"
               "Exit status: 0 all is stored, 1 an error, 2 bad usage, 3 incomplete.",
    .examples =
        "  pgmsync recv 'epgm://eth0;239.192.0.1:7500' /srv/app\n"
        "  pgmsync send 'epgm://eth0;239.192.0.1:7500' release --receivers 3\n"
        "Named hosts, which keep an exact copy and restart a service:\n"
        "  pgmsync recv 'epgm://eth0;239.192.0.1:7500?key-file=/etc/fleet.key' /srv/app \\\n"
        "      --stay --delete --run 'systemctl restart app'\n"
        "  pgmsync send 'epgm://eth0;239.192.0.1:7500?key-file=/etc/fleet.key' release \\\n"
        "      --hosts web1,web2 --exclude '*.log' --json\n",
    .options = options,
};

static void check_options(bool sending)
{
    const struct {
        bool is_given;
        bool is_for_sending;
        const char *name;
    } sided[] = {
        { receivers != NOT_GIVEN, true, "receivers" },
        { hosts != NULL, true, "hosts" },
        { hosts_file != NULL, true, "hosts-file" },
        { json, true, "json" },
        { owners, false, "owners" },
        { outside_links, false, "outside-links" },
        { stay, false, "stay" },
        { command != NULL, false, "run" },
        { name != NULL, false, "name" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sided); i++) {
        if (sided[i].is_given && sided[i].is_for_sending != sending)
            tool_usage_error("--%s is for %s", sided[i].name, sending ? "recv" : "send");
    }
    if (receivers != NOT_GIVEN && (receivers < 1 || receivers > MOST_HOSTS))
        tool_usage_error("--receivers %d is not a number of hosts from 1 to 100,000", receivers);
    if (receivers > 0 && (hosts != NULL || hosts_file != NULL))
        tool_usage_error("give either --receivers or the names of the hosts");
    if (owners && geteuid() != 0)
        tool_usage_error("--owners needs root");
    if (name != NULL && (name[0] == '\0' || strlen(name) > LONGEST_HOST_NAME))
        tool_usage_error("a --name has 1 to %d bytes", LONGEST_HOST_NAME);
}

static GPtrArray *read_patterns(void)
{
    GPtrArray *list = g_ptr_array_new();
    for (char **pattern = patterns; pattern != NULL && *pattern != NULL; pattern++) {
        if (**pattern == '\0' || strlen(*pattern) > LONGEST_PATTERN || list->len == MOST_PATTERNS)
            tool_usage_error("--exclude takes up to %d patterns, of 1 to %d bytes", MOST_PATTERNS,
                             LONGEST_PATTERN);
        g_ptr_array_add(list, *pattern);
    }
    return list;
}

static void add_names(GPtrArray *names, const char *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        (*line)[strcspn(*line, "#")] = '\0';
        g_auto(GStrv) words = g_strsplit_set(*line, ", \t", -1);
        for (char **word = words; *word != NULL; word++) {
            if (**word != '\0')
                g_ptr_array_add(names, g_strdup(*word));
        }
    }
}

static void add_names_from_file(GPtrArray *names)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    gsize length = 0;
    if (!g_file_get_contents(hosts_file, &text, &length, &error))
        tool_fail("%s", error->message);
    if (strlen(text) != length)
        tool_fail("%s is not text in UTF-8; it may be UTF-16", hosts_file);
    add_names(names,
              text + (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0));
}

static char **read_names(void)
{
    if (hosts == NULL && hosts_file == NULL)
        return NULL;
    GPtrArray *names = g_ptr_array_new();
    for (char **list = hosts; list != NULL && *list != NULL; list++)
        add_names(names, *list);
    if (hosts_file != NULL)
        add_names_from_file(names);
    if (names->len == 0 || names->len > MOST_HOSTS)
        tool_usage_error("%u hosts are named, not 1 to 100,000", names->len);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

static uint64_t read_timeout(bool sending)
{
    if (timeout == NULL)
        return sending ? USUAL_TIMEOUT : 0;
    const int64_t time = tool_parse_time("--timeout", timeout);
    if (time == 0)
        tool_usage_error("--timeout %s leaves no time to answer", timeout);
    return (uint64_t)time;
}

int main(int argc, char **argv)
{
    tool_init(&info, &argc, &argv);
    if (argc < 2)
        tool_usage_error("say send or recv, an endpoint and a folder");
    const bool sending = strcmp(argv[1], "send") == 0;
    if (!sending && strcmp(argv[1], "recv") != 0 && strcmp(argv[1], "receive") != 0)
        tool_usage_error("'%s' is neither send nor recv", argv[1]);
    if (argc < 4)
        tool_usage_error(
            "give an endpoint such as 'epgm://eth0;239.192.0.1:7500', with the quotes, "
            "and then a folder");
    if (argc > 4)
        tool_usage_error("one folder or file at a time, so '%s' is too many", argv[4]);
    if (argv[3][0] == '\0')
        tool_usage_error("the name of the folder is empty");
    check_options(sending);

    g_autoptr(GPtrArray) excluded = read_patterns();
    g_auto(GStrv) names = read_names();
    const struct request request = {
        .endpoint = argv[2],
        .path = argv[3],
        .timeout_us = read_timeout(sending),
        .is_dry_run = dry_run,
        .policy = { excluded, deletes, owners, outside_links },
        .receivers = (unsigned)MAX(receivers, 0),
        .names = names,
        .prints_json = json,
        .name = name != NULL ? name : g_get_host_name(),
        .command = command,
        .stays = stay,
    };
    progress_init(quiet, -1);
    const int status = sending ? send_tree(&request) : receive_trees(&request);
    (void)tool_flush();
    if (status != TOOL_OK)
        tool_end_by_signal();
    return tool_finish(status);
}
