/* A placement as --dry-run shows it: a row for each run of ranks that share a host and a program. A table has
 * a row for each rank with CPUs or GPUs. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "common/environ.h"
#include "common/rows.h"
#include "plan/place.h"

enum { WIDEST = 48 };

struct row {
    uint32_t app, first, count;
    const struct plan_host *host;
    struct strings lists[2]; /* each rank's CPUs, and its GPUs; or none */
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
    for (int i = 0; i < 2; i++)
        if (row->lists[i].count)
            json_texts(out, i ? "gpus" : "cpus", &row->lists[i]);
        else
            json_text(out, i ? "gpus" : "cpus", NULL);
    json_end(out);
    free(route);
}

static void add_cells(struct strings *cells, const struct plan *plan, const struct row *row,
                      const bool *shown)
{
    struct buffer ranks = {0}, program = {0};
    put_words(&program, &plan->apps[row->app].argv);
    put_range(&ranks, (struct range){row->first, row->count});
    strings_take(cells, buffer_take(&ranks));
    strings_add(cells, row->host->host.name);
    strings_take(cells, describe_route(&plan->settings, row->host));
    for (int i = 0; i < 2; i++)
        if (shown[i])
            strings_add(cells, *cell(&row->lists[i], 0) ? row->lists[i].items[0] : "-");
    strings_take(cells, buffer_take(&program));
}

/* One host's ranks, and what they are bound to if that can be known here. */
struct shown_host {
    uint32_t *ranks, count, next;
    struct bindings bindings;
};

/* The even shares would give every table a row for each rank, so they are shown only on request. */
static bool shows_cpus(const struct plan *plan)
{
    const struct binding *binding = &plan->settings.binding;
    return binding->bound || (binding->even_shares && (binding->report || plan->topology));
}

static bool bind_host(const struct plan *plan, const struct topology *topology, const struct host *host,
                      struct shown_host *shown, struct strings *problems)
{
    struct environment env = environment_begin(environ, false, &plan->apps->env);
    shown->bindings =
        bindings_make(&plan->settings.binding, topology,
                      &(struct node_ranks){host, shown->ranks, shown->count, shown->count, &env.entries});
    environment_free(&env);
    if (!shows_cpus(plan))
        strings_free(&shown->bindings.cpus);
    if (shown->bindings.problem && (shown->bindings.refused || !plan->settings.quiet))
        strings_add_format(problems, "%s: %s", host->name, shown->bindings.problem);
    return !shown->bindings.refused;
}

/* Takes the next rank of the row's host into the row. */
static void extend(struct row *row, struct shown_host *host)
{
    const struct strings *lists[] = {&host->bindings.cpus, &host->bindings.gpus};
    for (int i = 0; i < 2; i++)
        if (row->lists[i].count || (!row->count && *cell(lists[i], host->next)))
            strings_add(&row->lists[i], cell(lists[i], host->next));
    host->next++;
    row->count++;
}

static void put_all(struct buffer *out, const struct plan *plan, const uint32_t *hosts,
                    struct shown_host *all, bool any_bound)
{
    bool shown[] = {any_bound && shows_cpus(plan), any_bound && plan->settings.binding.gpus};
    struct strings cells = {0};
    char *titles =
        text_format("RANKS HOST VIA %s %s PROGRAM", shown[0] ? "CPUS" : "", shown[1] ? "GPUS" : "");
    strings_split(&cells, titles, " ");
    free(titles);
    for (uint32_t app = 0, rank = 0; app < plan->app_count; app++)
        for (uint32_t end = rank + plan->apps[app].count; rank < end;) {
            struct row row = {app, rank, .host = &plan->hosts[hosts[rank]]};
            do
                extend(&row, &all[hosts[rank]]);
            while (++rank < end && hosts[rank] == hosts[row.first] &&
                   (plan->json || !(row.lists[0].count || row.lists[1].count)));
            if (plan->json)
                put_json_row(out, plan, &row);
            else
                add_cells(&cells, plan, &row, shown);
            strings_free(&row.lists[0]);
            strings_free(&row.lists[1]);
        }
    if (!plan->json)
        put_aligned(out, &cells, 4U + shown[0] + shown[1], WIDEST);
    strings_free(&cells);
}

bool place_show(const struct plan *plan, const uint32_t *hosts, struct buffer *out, struct strings *problems)
{
    struct shown_host *all = mem_new(plan->host_count, sizeof *all);
    struct topology topology = {0};
    bool good = true;
    for (uint32_t rank = 0, size = plan_size(plan); rank < size; rank++)
        *APPEND(all[hosts[rank]].ranks, all[hosts[rank]].count) = rank;
    for (uint32_t i = 0; (shows_cpus(plan) || plan->settings.binding.gpus) && i < plan->host_count; i++) {
        if (!all[i].count || !(plan->topology || plan->hosts[i].local))
            continue;
        if (!topology.root)
            topology = topology_read(plan->topology ? plan->topology : "");
        good &= bind_host(plan, &topology, &plan->hosts[i].host, &all[i], problems);
    }
    put_all(out, plan, hosts, all, topology.root);
    for (uint32_t i = 0; i < plan->host_count; i++) {
        free(all[i].ranks);
        bindings_free(&all[i].bindings);
    }
    free(topology.cpus);
    free(all);
    return good;
}
