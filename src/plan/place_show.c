/* A placement as --dry-run shows it: a row for each run of ranks that share a host and a program. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "common/rows.h"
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
    json_number(out, "first_rank", row->first);
    json_number(out, "ranks", row->count);
    json_text(out, "host", row->host->host.name);
    json_text(out, "via", route);
    json_number(out, "app", row->app);
    json_text(out, "directory", app->directory);
    json_texts(out, "command", &app->argv);
    json_end(out);
    free(route);
}

static void add_cells(struct strings *cells, const struct plan *plan, const struct row *row)
{
    struct buffer ranks = {0}, program = {0};
    put_words(&program, &plan->apps[row->app].argv);
    put_range(&ranks, (struct range){row->first, row->count});
    strings_take(cells, buffer_take(&ranks));
    strings_add(cells, row->host->host.name);
    strings_take(cells, describe_route(&plan->settings, row->host));
    strings_take(cells, buffer_take(&program));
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
        put_aligned(out, &cells, COLUMNS, WIDEST);
    strings_free(&cells);
}
