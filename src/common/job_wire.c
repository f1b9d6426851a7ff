/* The structs of mpilite.h on the wire. */
#include "mpilite.h"

#include <stdlib.h>

#include "base/signals.h"
#include "base/wire.h"

static void wire_binding(struct wire wire, struct binding *binding)
{
    WIRE_NUMBER(wire, binding->bound);
    WIRE_NUMBER(wire, binding->even_shares);
    WIRE_NUMBER(wire, binding->optional);
    WIRE_CHOICE(wire, binding->map, LEVEL_THREAD);
    WIRE_CHOICE(wire, binding->grain, LEVEL_THREAD);
    WIRE_CHOICE(wire, binding->unit, LEVEL_THREAD);
    WIRE_NUMBER(wire, binding->width);
    WIRE_NUMBER(wire, binding->per_object);
    WIRE_CHOICE(wire, binding->order, RANK_SPAN);
    WIRE_NUMBER(wire, binding->fast_first);
    WIRE_CHOICE(wire, binding->sharing, SHARING_REFUSED);
    wire_text(wire, &binding->cpu_set);
    wire_strings(wire, &binding->pins);
    WIRE_CHOICE(wire, binding->pin_kind, PINS_FILE);
    WIRE_NUMBER(wire, binding->gpus);
    WIRE_NUMBER(wire, binding->report);
}

static void wire_settings(struct wire wire, struct settings *settings)
{
    WIRE_NUMBER(wire, settings->grace);
    WIRE_NUMBER(wire, settings->node_timeout);
    WIRE_NUMBER(wire, settings->start_timeout);
    WIRE_NUMBER(wire, settings->fanout);
    WIRE_NUMBER(wire, settings->most_restarts);
    WIRE_CHOICE(wire, settings->on_failure, FAILURE_RESTART);
    WIRE_CHOICE(wire, settings->link, LINK_TCP);
    wire_text(wire, &settings->interface);
    WIRE_CHOICE(wire, settings->shell_kind, SHELL_SLURM);
    wire_strings(wire, &settings->shell);
    wire_binding(wire, &settings->binding);
    settings->reader_count = wire_count(wire, settings->reader_count, sizeof *settings->readers);
    if (!wire.out)
        settings->readers = mem_new(settings->reader_count, sizeof *settings->readers);
    for (uint32_t i = 0; i < settings->reader_count; i++) {
        WIRE_NUMBER(wire, settings->readers[i].first);
        WIRE_NUMBER(wire, settings->readers[i].count);
    }
    WIRE_NUMBER(wire, settings->threads);
    WIRE_NUMBER(wire, settings->universe);
    WIRE_NUMBER(wire, settings->verbose);
    WIRE_NUMBER(wire, settings->keep_orphans);
    WIRE_NUMBER(wire, settings->tty);
    WIRE_NUMBER(wire, settings->name_hosts);
    WIRE_CHOICE(wire, settings->pty, PTY_NEVER);
    WIRE_NUMBER(wire, settings->ship);
    wire_text(wire, &settings->tmpdir);
    WIRE_NUMBER(wire, settings->fetch);
    WIRE_NUMBER(wire, settings->cache_size);
    WIRE_NUMBER(wire, settings->no_fast_start);
    WIRE_NUMBER(wire, settings->torch);
    WIRE_NUMBER(wire, settings->pmi_port);
}

static void wire_exports(struct wire wire, struct exports *exports)
{
    exports->count = wire_count(wire, exports->count, 1);
    if (!wire.out)
        exports->items = mem_new(exports->count, sizeof *exports->items);
    for (uint32_t i = 0; i < exports->count; i++) {
        WIRE_CHOICE(wire, exports->items[i].kind, EXPORT_LINK);
        wire_text(wire, &exports->items[i].path);
        wire_text(wire, &exports->items[i].target);
    }
    WIRE_NUMBER(wire, exports->software);
    wire_text(wire, &exports->head);
    wire_text(wire, &exports->cpu);
    wire_text(wire, &exports->command);
    wire_text(wire, &exports->user_base);
}

static void exports_free(struct exports *exports)
{
    for (uint32_t i = 0; i < exports->count; i++) {
        free(exports->items[i].path);
        free(exports->items[i].target);
    }
    free(exports->items);
    free(exports->head);
    free(exports->cpu);
    free(exports->command);
    free(exports->user_base);
}

void wire_job(struct wire wire, struct job *job)
{
    wire_fixed_text(wire, job->id, sizeof job->id);
    wire_fixed_text(wire, job->secret, sizeof job->secret);
    wire_fixed_text(wire, job->fabric_key, sizeof job->fabric_key);
    WIRE_NUMBER(wire, job->attempt);
    wire_settings(wire, &job->settings);
    wire_text(wire, &job->binary);
    WIRE_NUMBER(wire, job->umask);
    for (int i = 0; i < LIMIT_COUNT; i++)
        WIRE_NUMBER(wire, job->limits[i]);
    WIRE_NUMBER(wire, job->window);
    WIRE_CHOICE(wire, job->flush_policy[0], FLUSH_AT_ONCE);
    WIRE_CHOICE(wire, job->flush_policy[1], FLUSH_AT_ONCE);
    WIRE_NUMBER(wire, job->rows);
    WIRE_NUMBER(wire, job->columns);
    WIRE_NUMBER(wire, job->one_stream);
    WIRE_NUMBER(wire, job->staged);
    wire_exports(wire, &job->exports);
}

void job_free(struct job *job)
{
    exports_free(&job->exports);
    free(job->settings.interface);
    free(job->settings.tmpdir);
    strings_free(&job->settings.shell);
    free(job->settings.binding.cpu_set);
    strings_free(&job->settings.binding.pins);
    free(job->settings.readers);
    free(job->binary);
}

void wire_host(struct wire wire, struct host *host)
{
    host->name = (char *)wire_borrowed_text(wire, host->name);
    host->user = (char *)wire_borrowed_text(wire, host->user);
    WIRE_NUMBER(wire, host->port);
    host->slots = (char *)wire_borrowed_text(wire, host->slots);
    host->gpus = (char *)wire_borrowed_text(wire, host->gpus);
    host->others_slots = (char *)wire_borrowed_text(wire, host->others_slots);
    host->others_gpus = (char *)wire_borrowed_text(wire, host->others_gpus);
    WIRE_NUMBER(wire, host->slot_count);
    WIRE_NUMBER(wire, host->step_gpus);
}

void put_host(struct buffer *buffer, const struct host *host)
{
    struct host copy = *host;
    wire_host((struct wire){.out = buffer}, &copy);
}

struct host get_host(struct reader *reader)
{
    struct host host = {0};
    wire_host((struct wire){.in = reader}, &host);
    return host;
}

void host_own(struct host *host)
{
    char **texts[] = {&host->name, &host->user,         &host->slots,
                      &host->gpus, &host->others_slots, &host->others_gpus};
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = text_copy(*texts[i]);
}

void host_free(struct host *host)
{
    char *texts[] = {host->name, host->user, host->slots, host->gpus, host->others_slots, host->others_gpus};
    for (size_t i = 0; i < COUNT(texts); i++)
        free(texts[i]);
}

static void wire_ship_loading(struct wire wire, struct ship_loading *loading)
{
    wire_text(wire, &loading->sysroot);
    wire_strings(wire, &loading->library_path);
    wire_strings(wire, &loading->preload);
    wire_strings(wire, &loading->inhibit_rpath);
    WIRE_NUMBER(wire, loading->inhibit_own_rpath);
    WIRE_NUMBER(wire, loading->takes_argv0);
}

static void wire_ship_notes(struct wire wire, struct ship_notes *notes)
{
    wire_ship_loading(wire, &notes->loading);
    wire_strings(wire, &notes->variables);
    notes->program_count = wire_count(wire, notes->program_count, 24);
    if (!wire.out)
        notes->programs = mem_new(notes->program_count, sizeof *notes->programs);
    for (uint32_t i = 0; i < notes->program_count; i++) {
        wire_text(wire, &notes->programs[i].path);
        wire_text(wire, &notes->programs[i].staged);
        WIRE_NUMBER(wire, notes->programs[i].is_app);
        WIRE_NUMBER(wire, notes->programs[i].yields);
        wire_ship_loading(wire, &notes->programs[i].loading);
    }
    wire_strings(wire, &notes->path);
    wire_strings(wire, &notes->trees);
    wire_strings(wire, &notes->relocated);
    wire_strings(wire, &notes->arguments);
    wire_strings(wire, &notes->links);
    wire_strings(wire, &notes->python_sites);
    wire_strings(wire, &notes->locales);
}

struct ship_notes ship_notes_copy(const struct ship_notes *notes)
{
    struct buffer bytes = {0};
    struct ship_notes copy = *notes;
    wire_ship_notes((struct wire){.out = &bytes}, &copy);
    struct reader reader = reader_of(bytes.data, bytes.size);
    wire_ship_notes((struct wire){.in = &reader}, &copy);
    buffer_free(&bytes);
    return copy;
}

static void ship_loading_free(struct ship_loading *loading)
{
    free(loading->sysroot);
    strings_free(&loading->library_path);
    strings_free(&loading->preload);
    strings_free(&loading->inhibit_rpath);
}

void ship_notes_free(struct ship_notes *notes)
{
    ship_loading_free(&notes->loading);
    strings_free(&notes->variables);
    for (uint32_t i = 0; i < notes->program_count; i++) {
        free(notes->programs[i].path);
        free(notes->programs[i].staged);
        ship_loading_free(&notes->programs[i].loading);
    }
    free(notes->programs);
    strings_free(&notes->path);
    strings_free(&notes->trees);
    strings_free(&notes->relocated);
    strings_free(&notes->arguments);
    strings_free(&notes->links);
    strings_free(&notes->python_sites);
    strings_free(&notes->locales);
    *notes = (struct ship_notes){0};
}

static void wire_app(struct wire wire, struct app *app)
{
    WIRE_NUMBER(wire, app->count);
    wire_strings(wire, &app->argv);
    wire_strings(wire, &app->env);
    WIRE_NUMBER(wire, app->bare);
    wire_text(wire, &app->directory);
    WIRE_NUMBER(wire, app->directory_given);
    wire_text(wire, &app->path);
    WIRE_NUMBER(wire, app->program_is_staged);
    WIRE_NUMBER(wire, app->directory_is_staged);
    wire_text(wire, &app->compared);
    wire_text(wire, &app->fingerprint);
    wire_text(wire, &app->callers_stage);
    wire_ship_notes(wire, &app->ship);
}

void put_app(struct buffer *buffer, const struct app *app)
{
    struct app copy = *app;
    wire_app((struct wire){.out = buffer}, &copy);
}

struct app get_app(struct reader *reader)
{
    struct app app = {0};
    wire_app((struct wire){.in = reader}, &app);
    reader->bad |= !app.argv.count || app.count > MAX_RANKS;
    return app;
}

void app_free(struct app *app)
{
    strings_free(&app->argv);
    strings_free(&app->env);
    free(app->directory);
    free(app->path);
    free(app->compared);
    free(app->fingerprint);
    free(app->callers_stage);
    ship_notes_free(&app->ship);
    *app = (struct app){0};
}

/* Its apps and its nodes follow these fields. */
static void wire_world(struct wire wire, struct world *world)
{
    WIRE_NUMBER(wire, world->index);
    WIRE_NUMBER(wire, world->first);
    WIRE_NUMBER(wire, world->parent);
    wire_strings(wire, &world->preput);
    wire_strings(wire, &world->hosts);
    wire_text(wire, &world->master_address);
    WIRE_NUMBER(wire, world->master_port);
}

void put_world(struct buffer *buffer, const struct world *world)
{
    struct world copy = *world;
    wire_world((struct wire){.out = buffer}, &copy);
    put_u32(buffer, world->app_count);
    for (uint32_t i = 0; i < world->app_count; i++)
        put_app(buffer, &world->apps[i]);
    for (uint32_t rank = 0, end = 0; rank < world->size; rank = end) {
        while (end < world->size && world->nodes[end] == world->nodes[rank])
            end++;
        put_u32(buffer, world->nodes[rank]);
        put_u32(buffer, end - rank);
    }
}

struct world get_world(struct reader *reader)
{
    struct world world = {0};
    wire_world((struct wire){.in = reader}, &world);
    for (uint32_t count = get_count(reader, 1); count > 0 && !reader->bad; count--) {
        struct app app = get_app(reader);
        *APPEND(world.apps, world.app_count) = app;
        world.size += app.count;
        reader->bad |= world.first > MAX_RANKS || world.size > MAX_RANKS - world.first;
    }
    reader->bad |= !world.size;
    world.nodes = mem_new(reader->bad ? 0 : world.size, sizeof *world.nodes);
    for (uint32_t rank = 0; rank < world.size && !reader->bad;) {
        uint32_t node = get_u32(reader), run = get_u32(reader);
        reader->bad |= node > MAX_HOSTS || !run || run > world.size - rank;
        while (!reader->bad && run--)
            world.nodes[rank++] = node;
    }
    return world;
}

void world_free(struct world *world)
{
    for (uint32_t i = 0; i < world->app_count; i++)
        app_free(&world->apps[i]);
    free(world->apps);
    free(world->nodes);
    strings_free(&world->preput);
    strings_free(&world->hosts);
    free(world->master_address);
    *world = (struct world){0};
}

static void wire_rank_exit(struct wire wire, struct rank_exit *exit)
{
    WIRE_CHOICE(wire, exit->kind, EXIT_ABORT);
    WIRE_NUMBER(wire, exit->code);
    exit->text = wire_borrowed_text(wire, exit->text);
    WIRE_NUMBER(wire, exit->told);
    WIRE_NUMBER(wire, exit->dumped_core);
    WIRE_NUMBER(wire, exit->misses_file);
    WIRE_NUMBER(wire, exit->shm_size);
    WIRE_NUMBER(wire, exit->usage.wall);
    WIRE_NUMBER(wire, exit->usage.cpu);
    WIRE_NUMBER(wire, exit->usage.peak);
    WIRE_NUMBER(wire, exit->memory_limit);
    WIRE_NUMBER(wire, exit->cgroup_limit);
}

void put_rank_exit(struct buffer *buffer, const struct rank_exit *exit)
{
    struct rank_exit copy = *exit;
    wire_rank_exit((struct wire){.out = buffer}, &copy);
}

struct rank_exit get_rank_exit(struct reader *reader)
{
    struct rank_exit exit = {0};
    wire_rank_exit((struct wire){.in = reader}, &exit);
    return exit;
}

static struct end_order wire_end_order(struct wire wire, struct end_order order)
{
    const char *name = wire_borrowed_text(wire, order.signal ? signal_name(order.signal) : "");
    order.signal = wire.in ? signal_number(name) : order.signal;
    WIRE_NUMBER(wire, order.linger);
    WIRE_NUMBER(wire, order.cut_off);
    return order;
}

void put_end_order(struct buffer *buffer, struct end_order order)
{
    wire_end_order((struct wire){.out = buffer}, order);
}

struct end_order get_end_order(struct reader body)
{
    return wire_end_order((struct wire){.in = &body}, (struct end_order){0});
}

static void wire_loss(struct wire wire, struct loss *loss)
{
    WIRE_CHOICE(wire, loss->cause, LOSS_FAULT);
    WIRE_CHOICE(wire, loss->phase, PHASE_RUNNING);
    WIRE_NUMBER(wire, loss->count);
    WIRE_NUMBER(wire, loss->silence);
    loss->words = wire_borrowed_text(wire, loss->words);
    WIRE_CHOICE(wire, loss->detail, DETAIL_COUNT - 1);
}

void put_loss(struct buffer *buffer, const struct loss *loss)
{
    struct loss copy = *loss;
    wire_loss((struct wire){.out = buffer}, &copy);
}

struct loss get_loss(struct reader *reader)
{
    struct loss loss = {0};
    wire_loss((struct wire){.in = reader}, &loss);
    return loss;
}
