#include "report.h"

#include "progress.h"
#include "tool_json.h"

#include <stdio.h>

/* One line of the report: a host, or a name that none answered to. */
struct row {
    const char *name;
    const struct host *host; /* or NULL */
    const char *result;
    char *cause; /* or NULL */
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void report_offer(const struct tree *tree, unsigned expected)
{
    g_autofree char *whom = expected > 0 ? g_strdup_printf("%u host%s", expected, plural(expected))
                                         : g_strdup("whoever answers");
    say("offering %u file%s (%s) to %s", tree->files, plural(tree->files),
        tool_size(tree->bytes).text, whom);
}

static void add_text(tool_json *parent, const char *key, const char *text)
{
    g_autofree char *safe = text != NULL ? tool_printable(text, -1) : NULL;
    tool_json_text(parent, key, safe);
}

static tool_json *describe_tree(const struct request *request, const struct tree *tree,
                                bool is_whole)
{
    tool_json *document = tool_json_new();
    tool_json_bool(document, "ok", is_whole);
    tool_json_bool(document, "dry_run", request->is_dry_run);
    tool_json_count(document, "files", tree->files);
    tool_json_count(document, "bytes", tree->bytes);
    tool_json_count(document, "files_read", tree->files_read);
    tool_json *problems = tool_json_array(document, "problems");
    for (guint i = 0; i < tree->problems->len; i++) {
        const struct problem *problem = &g_array_index(tree->problems, struct problem, i);
        tool_json *item = tool_json_object(problems, NULL);
        add_text(item, "path", problem->path);
        add_text(item, "cause", problem->cause);
    }
    return document;
}

void report_listing(const struct request *request, const struct tree *tree)
{
    tool_json *document =
        request->prints_json ? describe_tree(request, tree, tree->problems->len == 0) : NULL;
    tool_json *paths = document != NULL ? tool_json_array(document, "paths") : NULL;
    for (guint i = 1; i < tree->manifest->entries->len; i++) {
        g_autofree char *path = tool_printable(ENTRY(tree->manifest, i)->path, -1);
        if (document != NULL)
            tool_json_text(paths, NULL, path);
        else
            puts(path);
    }
    if (document != NULL)
        tool_json_print(document);
    (void)tool_flush();
    say("would offer %u file%s (%s); with --receivers or --hosts, a dry run asks what each lacks",
        tree->files, plural(tree->files), tool_size(tree->bytes).text);
}

static struct row row_of(const struct host *host, bool is_dry_run)
{
    static const char *const doing[] = {
        [STAGE_MANIFEST] = "fetching the manifest",
        [STAGE_CHECKING] = "checking its folder",
        [STAGE_FETCHING] = "fetching files",
        [STAGE_STORING] = "storing files or running its command",
    };
    const struct status *status = &host->status;
    const unsigned others = MAX(status->outcome.failures, 1) - 1;
    struct row row = { status->name, host, is_dry_run ? "checked" : "whole", NULL };
    if (host->standing == HOST_FAILED) {
        row.result = "failed";
        row.cause = others == 0
                        ? g_strdup(status->outcome.cause)
                        : g_strdup_printf("%s (and %u more)", status->outcome.cause, others);
    } else if (host->standing == HOST_SILENT) {
        row.result = "silent";
        row.cause = g_strconcat("it stopped answering while ", doing[status->stage], NULL);
    } else if (host->standing == HOST_STUCK) {
        row.result = "stuck";
        row.cause = g_strconcat("it answers, but got no further in ", doing[status->stage], NULL);
    } else if (host->standing == HOST_ACTIVE) {
        row.result = "unfinished";
        row.cause = g_strconcat("the sender stopped while it was ", doing[status->stage], NULL);
    }
    return row;
}

static gint by_name(gconstpointer first, gconstpointer second)
{
    const struct row *one = first;
    const struct row *other = second;
    const int order = strcmp(one->name, other->name);
    return order != 0 || one->host == NULL || other->host == NULL
               ? order
               : strcmp(one->host->address, other->host->address);
}

static void clear_row(gpointer row)
{
    g_free(((struct row *)row)->cause);
}

static GArray *rows_of(const struct fleet *fleet, bool is_dry_run)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_array_set_clear_func(rows, clear_row);
    for (guint i = 0; i < fleet->hosts->len; i++) {
        const struct row row = row_of(fleet->hosts->pdata[i], is_dry_run);
        g_array_append_val(rows, row);
    }
    for (guint i = 0; i < fleet->names->len; i++) {
        if (!g_hash_table_contains(fleet->unanswered, fleet->names->pdata[i]))
            continue;
        const struct row row = { fleet->names->pdata[i], NULL, "absent",
                                 g_strdup("it never answered") };
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, by_name);
    return rows;
}

static void add_row(tool_json *hosts, const struct row *row)
{
    static const struct host nobody = { .is_expected = true };
    const struct host *host = row->host != NULL ? row->host : &nobody;
    tool_json *item = tool_json_new();
    add_text(item, "name", row->name);
    add_text(item, "address", row->host != NULL ? host->address : NULL);
    tool_json_text(item, "result", row->result);
    add_text(item, "cause", row->cause);
    tool_json_bool(item, "expected", host->is_expected);
    tool_json_count(item, "changed", host->status.outcome.changed);
    tool_json_count(item, "deleted", host->status.outcome.deleted);
    tool_json_count(item, "failures", host->status.outcome.failures);
    tool_json_count(item, "needed_bytes", host->status.outcome.needed_bytes);
    tool_json_count(item, "restarts", host->restarts);
    tool_json_embed(hosts, NULL, item);
}

static void print_row(const struct row *row)
{
    const struct host *host = row->host;
    g_autoptr(GString) line = g_string_new(row->name);
    if (host != NULL)
        g_string_append_printf(line, " (%s%s)", host->address,
                               host->is_expected ? "" : ", not named");
    g_string_append_printf(line, ": %s: ", row->result);
    if (row->cause != NULL || host == NULL)
        g_string_append(line, row->cause);
    else
        g_string_append_printf(line, "%u changed, %u deleted, %s needed",
                               host->status.outcome.changed, host->status.outcome.deleted,
                               tool_size(host->status.outcome.needed_bytes).text);
    g_autofree char *safe = tool_printable(line->str, -1);
    puts(safe);
}

static void explain_absence(const struct campaign *campaign, pgm_sock_t *sock, unsigned absent)
{
    if (absent == 0 && campaign->fleet.hosts->len > 0)
        return;
    if (campaign->other_address[0] != '\0')
        complain("%s speaks version %u of the exchange, and this pgmsync version %d",
                 campaign->other_address, campaign->other_version, EXCHANGE_VERSION);
    else if (!explain_mismatch(sock) && campaign->is_over)
        complain("cannot tell whether those that never answered are not running, wait for another "
                 "group or port, have another key or none, or are cut off; pgmdoctor may");
}

void report_campaign(const struct request *request, const struct tree *tree,
                     const struct campaign *campaign, pgm_sock_t *sock, uint64_t took_us,
                     bool is_whole)
{
    const struct census census = fleet_count(&campaign->fleet);
    g_autoptr(GArray) rows = rows_of(&campaign->fleet, request->is_dry_run);
    struct pgm_socket_stats stats = { 0 };
    (void)pgm_get_stats(sock, &stats, sizeof stats);
    unsigned expected = 0;
    for (guint i = 0; i < campaign->fleet.hosts->len; i++)
        expected += ((const struct host *)campaign->fleet.hosts->pdata[i])->is_expected;
    expected += census.absent;
    explain_absence(campaign, sock, census.absent);

    if (request->prints_json) {
        tool_json *document = describe_tree(request, tree, is_whole);
        tool_json_count(document, "expected", expected);
        tool_json_count(document, "whole", census.whole);
        tool_json_count(document, "absent", census.absent);
        tool_json_count(document, "passes", campaign->chunks.passes);
        tool_json_count(document, "chunk_bytes", campaign->sent_bytes);
        tool_json_count(document, "sent_bytes", stats.data_bytes_sent);
        tool_json_count(document, "repair_bytes", stats.repair_bytes_sent);
        tool_json_fixed(document, "seconds", took_us, 6);
        tool_json *hosts = tool_json_array(document, "hosts");
        for (guint i = 0; i < rows->len; i++)
            add_row(hosts, &g_array_index(rows, struct row, i));
        tool_json_print(document);
        return;
    }
    for (guint i = 0; i < rows->len; i++)
        print_row(&g_array_index(rows, struct row, i));
    printf("%u of %u host%s %s", census.whole, expected, plural(expected),
           request->is_dry_run ? "checked" : "whole");
    if (census.absent > 0)
        printf(", and %u never answered", census.absent);
    if (tree->problems->len > 0)
        printf(", but %u path%s could not be sent as is", tree->problems->len,
               plural(tree->problems->len));
    printf("; sent %s in %s\n", tool_size(stats.data_bytes_sent).text,
           tool_duration((double)took_us / SECOND).text);
}
