/* Requests for a new world, from any of the protocols. */
#include <stdlib.h>
#include <string.h>

#include "pmi/core/internal.h"

static void replace(char **text, const char *value)
{
    free(*text);
    *text = text_copy(value);
}

struct app *spawn_add_app(struct spawn_request *spawn)
{
    spawn->hosts = mem_grow(spawn->hosts, spawn->app_count, sizeof *spawn->hosts);
    spawn->hosts[spawn->app_count] = text_copy("");
    struct app *app = APPEND(spawn->apps, spawn->app_count);
    app->directory = text_copy("");
    app->path = text_copy("");
    strings_add(&app->argv, "");
    return app;
}

/* Skips the word, in either case, if the text begins with it. */
static bool skip(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

/* Reads slot, node or ppr:N:node. Of the modifiers it takes only :oversubscribe, as every spawn may. */
static bool read_mapping(const char *value, uint32_t *turn)
{
    char *end = NULL;
    unsigned long count = skip(&value, "ppr:") ? strtoul(value, &end, 10) : 1;
    value = end ? end : value;
    bool by_node = skip(&value, end ? ":node" : "node");
    *turn = by_node ? (uint32_t)LESSER(count, MAX_RANKS) : 0;
    if (!by_node)
        skip(&value, "slot");
    skip(&value, ":oversubscribe");
    return !*value && (by_node || !end);
}

/* Of the keys that other launchers know, those that would change where or how the ranks run. */
static bool is_lacking(const char *key)
{
    static const char keys[] = " arch soft file hostfile machinefile add-host addhost add-hostfile "
                               "addhostfile map_by mapby rank_by rankby "
                               "bind_to bindto ppr npernode pernode cpulist cpuperproc nolocal prefix "
                               "ompi_prefix preloadbin preloadfiles ";
    char *word = text_format(" %s ", key);
    bool found = strstr(keys, word);
    free(word);
    return found;
}

void spawn_hint(const struct client *client, struct spawn_request *spawn, const char *key, const char *value)
{
    struct app *app = &spawn->apps[spawn->app_count - 1];
    if (text_equal(key, "host") || text_equal(key, "hosts")) {
        replace(&spawn->hosts[spawn->app_count - 1], value);
    } else if (text_equal(key, "path")) {
        replace(&app->path, value);
    } else if (text_equal(key, "wdir") && *value) {
        replace(&app->directory, value);
        app->directory_given = true;
    } else if (is_lacking(key) && !(text_starts(key, "map") && read_mapping(value, &spawn->turn))) {
        char *text = text_format("the info %s=%.100s of MPI_Comm_spawn has no effect", key, value);
        client->service->hooks.log(NOTE_WARNING, client->rank->proc, text);
        free(text);
    }
}

void spawn_free(struct spawn_request *spawn)
{
    for (uint32_t i = 0; i < spawn->app_count; i++) {
        app_free(&spawn->apps[i]);
        free(spawn->hosts[i]);
    }
    free(spawn->apps);
    free(spawn->hosts);
    strings_free(&spawn->preput);
}

void spawn_submit(const struct call *call, finisher *finish, struct spawn_request *spawn)
{
    bool valid = spawn->app_count && spawn->preput.count % 2 == 0;
    uint64_t size = 0;
    for (uint32_t i = 0; i < spawn->app_count; i++) {
        valid = valid && spawn->apps[i].count && *spawn->apps[i].argv.items[0];
        size += spawn->apps[i].count;
    }
    spawn->proc = call->client->rank->proc;
    if (valid && size <= MAX_RANKS) {
        call->client->service->hooks.spawn(request_hold(call, finish)->ticket, spawn);
    } else {
        client_log(call->client, "refused a spawn without a program, or of no ranks or too many");
        finish(call, REFUSED, NOTHING);
    }
    spawn_free(spawn);
}

void service_spawned(struct service *service, uint32_t ticket, uint32_t world)
{
    struct buffer index = {0};
    put_u32(&index, world);
    request_finish(service, ticket, world ? DONE : REFUSED, contents(&index));
    buffer_free(&index);
}

enum part { BLOCK, BLOCK_PROGRAM, PROGRAM, SIZE, ARGUMENT, PREPUT, INFO_KEY, INFO_VALUE, OTHER };

/* Lists come in order, so the number at the end of a name and the counts are of no use. */
static enum part part_of(const char *name)
{
    static const struct {
        const char *stem;
        enum part part;
    } parts[] = {
        /* PMI-1 */
        {"mcmd", BLOCK},
        {"execname", PROGRAM},
        {"nprocs", SIZE},
        {"arg", ARGUMENT},
        {"preput_key_", PREPUT},
        {"preput_val_", PREPUT},
        {"info_key_", INFO_KEY},
        {"info_val_", INFO_VALUE},
        /* PMI-2 */
        {"subcmd", BLOCK_PROGRAM},
        {"maxprocs", SIZE},
        {"argv", ARGUMENT},
        {"ppkey", PREPUT},
        {"ppval", PREPUT},
        {"infokey", INFO_KEY},
        {"infoval", INFO_VALUE},
    };
    size_t size = strcspn(name, "0123456789");
    for (size_t i = 0; i < COUNT(parts); i++)
        if (strlen(parts[i].stem) == size && text_starts(name, parts[i].stem))
            return parts[i].part;
    return OTHER;
}

void spawn_from_fields(const struct call *call, finisher *finish, const struct strings *fields)
{
    struct spawn_request spawn = {0};
    struct app *app = NULL;
    const char *key = "";
    for (uint32_t i = 0; i < fields->count; i += 2) {
        enum part part = part_of(fields->items[i]);
        const char *value = fields->items[i + 1];
        if (part == BLOCK || part == BLOCK_PROGRAM)
            app = spawn_add_app(&spawn);
        if (part == PREPUT && spawn.app_count <= 1) /* Intel MPI repeats them in each block */
            strings_add(&spawn.preput, value);
        else if (!app)
            continue;
        else if (part == PROGRAM || part == BLOCK_PROGRAM)
            replace(&app->argv.items[0], value);
        else if (part == SIZE && !text_number(value, 1, MAX_RANKS, &app->count))
            app->count = 0;
        else if (part == ARGUMENT)
            strings_add(&app->argv, value);
        else if (part == INFO_KEY)
            key = value;
        else if (part == INFO_VALUE)
            spawn_hint(call->client, &spawn, key, value);
    }
    spawn_submit(call, finish, &spawn);
}
