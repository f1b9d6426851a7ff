/* A placement as --dry-run shows it: a row for each run of ranks that share a host and a program. */
#include <stdlib.h>
#include <string.h>

#include "launcher/place.h"

enum { COLUMNS = 3, WIDEST = 48 };

struct row {
    uint32_t app, first, count;
    const struct plan_host *host;
    char *cells[COLUMNS]; /* ranks, host, how it is reached */
};

/* Quoted where a shell would need it, so that the reader sees where each word ends. */
static void put_words(struct buffer *out, const struct strings *words)
{
    for (uint32_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const char *quote = !*word || strpbrk(word, " \t\n'\"\\$`&|;<>()*?[]{}#~!") ? "'" : "";
        put_format(out, "%s%s", i ? " " : "", quote);
        for (size_t size; *word; word += size + (word[size] != '\0')) {
            put_printable(out, word, size = strcspn(word, "'"));
            put_text(out, word[size] ? "'\\''" : "");
        }
        put_text(out, quote);
    }
}

static char *describe_route(const struct settings *settings, const struct plan_host *host)
{
    if (host->local || settings->shell_kind == SHELL_FORK)
        return text_copy(host->local ? "local" : "fork");
    struct buffer route = {0};
    put_words(&route, &settings->shell);
    if (*host->host.user)
        put_format(&route, " -l %s", host->host.user);
    if (host->host.port)
        put_format(&route, " -p %u", host->host.port);
    return buffer_take(&route);
}

static void put_json_row(struct buffer *out, const struct row *row, const struct app *app)
{
    put_format(out, "{\"first_rank\":%u,\"ranks\":%u,\"host\":", row->first, row->count);
    put_json_string(out, row->host->host.name);
    put_text(out, ",\"via\":");
    put_json_string(out, row->cells[2]);
    put_format(out, ",\"app\":%u,\"directory\":", row->app);
    put_json_string(out, app->directory);
    put_text(out, ",\"command\":[");
    for (uint32_t i = 0; i < app->argv.count; i++) {
        put_text(out, i ? "," : "");
        put_json_string(out, app->argv.items[i]);
    }
    put_text(out, "]}\n");
}

static void put_table(struct buffer *out, const struct plan *plan, const struct row *rows, uint32_t count)
{
    static const char *const titles[COLUMNS] = {"RANKS", "HOST", "VIA"};
    size_t widths[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
        widths[column] = strlen(titles[column]);
        for (uint32_t i = 0; i < count; i++)
            widths[column] = GREATER(widths[column], strnlen(rows[i].cells[column], WIDEST));
        put_format(out, "%-*s  ", (int)widths[column], titles[column]);
    }
    put_text(out, "PROGRAM\n");
    for (uint32_t i = 0; i < count; i++) {
        for (int column = 0; column < COLUMNS; column++)
            put_format(out, "%-*s  ", (int)widths[column], rows[i].cells[column]);
        put_words(out, &plan->apps[rows[i].app].argv);
        put_u8(out, '\n');
    }
}

void place_describe(const struct plan *plan, const uint32_t *hosts, struct buffer *out)
{
    struct row *rows = NULL;
    uint32_t count = 0;
    for (uint32_t app = 0, rank = 0; app < plan->app_count; app++)
        for (uint32_t end = rank + plan->apps[app].count; rank < end;) {
            uint32_t first = rank;
            while (rank < end && hosts[rank] == hosts[first])
                rank++;
            const struct plan_host *host = &plan->hosts[hosts[first]];
            char *ranks = rank - first > 1 ? text_format("%u-%u", first, rank - 1) : text_format("%u", first);
            *APPEND(rows, count) =
                (struct row){app,
                             first,
                             rank - first,
                             host,
                             {ranks, text_copy(host->host.name), describe_route(&plan->settings, host)}};
        }
    if (!plan->json)
        put_table(out, plan, rows, count);
    for (uint32_t i = 0; i < count; i++) {
        if (plan->json)
            put_json_row(out, &rows[i], &plan->apps[rows[i].app]);
        for (int column = 0; column < COLUMNS; column++)
            free(rows[i].cells[column]);
    }
    free(rows);
}
