/* A placement as --dry-run shows it: a row for each run of ranks that share a host and a program. */
#include <stdlib.h>
#include <string.h>

#include "plan/place.h"

enum { COLUMNS = 4, WIDEST = 48 };

struct row {
    uint32_t app, first, count;
    const struct plan_host *host;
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

static void put_json_row(struct buffer *out, const struct plan *plan, const struct row *row)
{
    const struct app *app = &plan->apps[row->app];
    char *route = describe_route(&plan->settings, row->host);
    put_format(out, "{\"first_rank\":%u,\"ranks\":%u,\"host\":", row->first, row->count);
    put_json_string(out, row->host->host.name);
    put_text(out, ",\"via\":");
    put_json_string(out, route);
    put_format(out, ",\"app\":%u,\"directory\":", row->app);
    put_json_string(out, app->directory);
    put_text(out, ",\"command\":[");
    for (uint32_t i = 0; i < app->argv.count; i++) {
        put_text(out, i ? "," : "");
        put_json_string(out, app->argv.items[i]);
    }
    put_text(out, "]}\n");
    free(route);
}

static void add_cells(struct strings *cells, const struct plan *plan, const struct row *row)
{
    struct buffer program = {0};
    put_words(&program, &plan->apps[row->app].argv);
    if (row->count > 1)
        strings_add_format(cells, "%u-%u", row->first, row->first + row->count - 1);
    else
        strings_add_format(cells, "%u", row->first);
    strings_add(cells, row->host->host.name);
    strings_take(cells, describe_route(&plan->settings, row->host));
    strings_take(cells, buffer_take(&program));
}

static void put_table(struct buffer *out, const struct strings *cells)
{
    size_t widths[COLUMNS] = {0};
    for (uint32_t i = 0; i < cells->count; i++)
        widths[i % COLUMNS] = GREATER(widths[i % COLUMNS], strnlen(cells->items[i], WIDEST));
    for (uint32_t i = 0; i < cells->count; i++) {
        if (i % COLUMNS == COLUMNS - 1)
            put_format(out, "%s\n", cells->items[i]);
        else
            put_format(out, "%-*s  ", (int)widths[i % COLUMNS], cells->items[i]);
    }
}

void place_show(const struct plan *plan, const uint32_t *hosts, struct buffer *out)
{
    struct strings cells = {0};
    strings_split(&cells, "RANKS HOST VIA PROGRAM", " ");
    for (uint32_t app = 0, rank = 0; app < plan->app_count; app++)
        for (uint32_t end = rank + plan->apps[app].count; rank < end;) {
            struct row row = {app, rank, 0, &plan->hosts[hosts[rank]]};
            for (; rank < end && hosts[rank] == hosts[row.first]; rank++)
                row.count++;
            if (plan->json)
                put_json_row(out, plan, &row);
            else
                add_cells(&cells, plan, &row);
        }
    if (!plan->json)
        put_table(out, &cells);
    strings_free(&cells);
}
