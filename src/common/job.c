/* The description of a job on the wire. */
#include "mpilite.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/signals.h"

const int job_limits[LIMIT_COUNT] = {RLIMIT_STACK, RLIMIT_CORE,    RLIMIT_NOFILE,
                                     RLIMIT_FSIZE, RLIMIT_MEMLOCK, RLIMIT_AS};

uint32_t job_beat(const struct job *job)
{
    /* TCP sends again 12.6 s into a cut. Beats a second apart keep that within the default timeout. */
    return GREATER(LESSER(job->settings.node_timeout / 5, 1000), 1);
}

uint64_t job_lease(const struct job *job)
{
    return job->settings.node_timeout + 2 * (uint64_t)job_beat(job);
}

uint64_t job_time_to_end(const struct job *job, uint32_t count)
{
    /* After the grace, a node kills its ranks and removes its files; then the nodes above it exit. */
    enum { TIDYING = 500 };
    return (uint64_t)job->settings.grace + (count > 1 ? 2 * TIDYING : TIDYING);
}

uint64_t job_time_to_end_if_frozen(const struct job *job, uint32_t count)
{
    /* The frozen agent's parent closes its link within three beats, and its keeper sees that in the next. */
    return 4 * (uint64_t)job_beat(job) + job_time_to_end(job, count);
}

uint64_t job_time_to_end_in_silence(const struct job *job, uint32_t count)
{
    return job->settings.node_timeout + job_time_to_end_if_frozen(job, count);
}

uint64_t job_time_to_lapse(const struct job *job, uint32_t count)
{
    uint32_t fanout = job->settings.fanout;
    uint64_t wait = job_time_to_end_in_silence(job, count);
    for (; count > 1; count = (count - 1 + fanout - 1) / fanout)
        wait += job_lease(job);
    return wait;
}

void job_fit_readers(const struct job *job, uint32_t size)
{
    if (job->settings.reader_count)
        job->settings.readers->count = LESSER(job->settings.readers->count, size);
}

bool job_reads_stdin(const struct job *job, uint32_t proc)
{
    for (uint32_t i = 0; i < job->settings.reader_count; i++)
        if (proc - job->settings.readers[i].first < job->settings.readers[i].count)
            return true;
    return false;
}

static uint8_t get_choice(struct reader *reader, uint8_t last)
{
    uint8_t value = get_u8(reader);
    reader->bad |= value > last;
    return value > last ? 0 : value;
}

static void put_binding(struct buffer *buffer, const struct binding *binding)
{
    put_u8(buffer, binding->bound);
    put_u8(buffer, binding->optional);
    put_u8(buffer, binding->map);
    put_u8(buffer, binding->grain);
    put_u8(buffer, binding->unit);
    put_u32(buffer, binding->width);
    put_u32(buffer, binding->per_object);
    put_u8(buffer, binding->order);
    put_u8(buffer, binding->fast_first);
    put_u8(buffer, binding->sharing);
    put_string(buffer, binding->cpu_set);
    put_strings(buffer, &binding->pins);
    put_u8(buffer, binding->pin_kind);
    put_u32(buffer, binding->gpus);
    put_u8(buffer, binding->report);
}

static void get_binding(struct reader *reader, struct binding *binding)
{
    binding->bound = get_u8(reader);
    binding->optional = get_u8(reader);
    binding->map = get_choice(reader, LEVEL_THREAD);
    binding->grain = get_choice(reader, LEVEL_THREAD);
    binding->unit = get_choice(reader, LEVEL_THREAD);
    binding->width = get_u32(reader);
    binding->per_object = get_u32(reader);
    binding->order = get_choice(reader, RANK_SPAN);
    binding->fast_first = get_u8(reader);
    binding->sharing = get_choice(reader, SHARING_REFUSED);
    binding->cpu_set = text_copy(get_string(reader));
    binding->pins = get_strings(reader);
    binding->pin_kind = get_choice(reader, PINS_FILE);
    binding->gpus = get_u32(reader);
    binding->report = get_u8(reader);
}

static void put_settings(struct buffer *buffer, const struct settings *settings)
{
    put_u32(buffer, settings->grace);
    put_u32(buffer, settings->node_timeout);
    put_u32(buffer, settings->start_timeout);
    put_u32(buffer, settings->fanout);
    put_u8(buffer, settings->on_failure);
    put_u8(buffer, settings->link);
    put_string(buffer, settings->interface);
    put_u8(buffer, settings->shell_kind);
    put_strings(buffer, &settings->shell);
    put_binding(buffer, &settings->binding);
    put_u32(buffer, settings->reader_count);
    for (uint32_t i = 0; i < settings->reader_count; i++) {
        put_u32(buffer, settings->readers[i].first);
        put_u32(buffer, settings->readers[i].count);
    }
    put_u32(buffer, settings->universe);
    put_u8(buffer, settings->verbose);
    put_u8(buffer, settings->keep_orphans);
    put_u8(buffer, settings->tty);
    put_u8(buffer, settings->name_hosts);
    put_u8(buffer, settings->pty);
    put_u8(buffer, settings->ship);
    put_u8(buffer, settings->fetch);
    put_u64(buffer, settings->cache_size);
    put_u8(buffer, settings->no_fast_start);
    put_u8(buffer, settings->torch);
    put_u8(buffer, settings->pmi_port);
}

static void get_settings(struct reader *reader, struct settings *settings)
{
    settings->grace = get_u32(reader);
    settings->node_timeout = get_u32(reader);
    settings->start_timeout = get_u32(reader);
    settings->fanout = get_u32(reader);
    settings->on_failure = get_choice(reader, FAILURE_RESTART);
    settings->link = get_choice(reader, LINK_TCP);
    settings->interface = text_copy(get_string(reader));
    settings->shell_kind = get_choice(reader, SHELL_SLURM);
    settings->shell = get_strings(reader);
    get_binding(reader, &settings->binding);
    settings->reader_count = get_count(reader, 8);
    settings->readers = mem_new(settings->reader_count, sizeof *settings->readers);
    for (uint32_t i = 0; i < settings->reader_count; i++) {
        settings->readers[i].first = get_u32(reader);
        settings->readers[i].count = get_u32(reader);
    }
    settings->universe = get_u32(reader);
    settings->verbose = get_u8(reader);
    settings->keep_orphans = get_u8(reader);
    settings->tty = get_u8(reader);
    settings->name_hosts = get_u8(reader);
    settings->pty = get_choice(reader, PTY_NEVER);
    settings->ship = get_u8(reader);
    settings->fetch = get_u8(reader);
    settings->cache_size = get_u64(reader);
    settings->no_fast_start = get_u8(reader);
    settings->torch = get_u8(reader);
    settings->pmi_port = get_u8(reader);
    reader->bad |= !settings->fanout;
}

void put_host(struct buffer *buffer, const struct host *host)
{
    put_string(buffer, host->name);
    put_string(buffer, host->user);
    put_u16(buffer, host->port);
    put_string(buffer, host->slots);
    put_string(buffer, host->gpus);
    put_u16(buffer, host->step_gpus);
}

struct host get_host(struct reader *reader)
{
    struct host host = {.name = (char *)get_string(reader)};
    host.user = (char *)get_string(reader);
    host.port = get_u16(reader);
    host.slots = (char *)get_string(reader);
    host.gpus = (char *)get_string(reader);
    host.step_gpus = get_u16(reader);
    return host;
}

void put_job(struct buffer *buffer, const struct job *job)
{
    put_string(buffer, job->id);
    put_string(buffer, job->secret);
    put_string(buffer, job->fabric_key);
    put_u32(buffer, job->attempt);
    put_settings(buffer, &job->settings);
    put_string(buffer, job->binary);
    put_u32(buffer, job->umask);
    for (int i = 0; i < LIMIT_COUNT; i++)
        put_u64(buffer, job->limits[i]);
    put_u32(buffer, job->window);
    put_u8(buffer, job->flush_policy[0]);
    put_u8(buffer, job->flush_policy[1]);
    put_u16(buffer, job->rows);
    put_u16(buffer, job->columns);
    put_u8(buffer, job->one_stream);
    put_u8(buffer, job->staged);
}

struct job get_job(struct reader *reader)
{
    struct job job = {0};
    snprintf(job.id, sizeof job.id, "%s", get_string(reader));
    snprintf(job.secret, sizeof job.secret, "%s", get_string(reader));
    snprintf(job.fabric_key, sizeof job.fabric_key, "%s", get_string(reader));
    job.attempt = get_u32(reader);
    get_settings(reader, &job.settings);
    job.binary = text_copy(get_string(reader));
    job.umask = get_u32(reader);
    for (int i = 0; i < LIMIT_COUNT; i++)
        job.limits[i] = get_u64(reader);
    job.window = get_u32(reader);
    job.flush_policy[0] = get_choice(reader, FLUSH_AT_ONCE);
    job.flush_policy[1] = get_choice(reader, FLUSH_AT_ONCE);
    job.rows = get_u16(reader);
    job.columns = get_u16(reader);
    job.one_stream = get_u8(reader);
    job.staged = get_u8(reader);
    return job;
}

void job_free(struct job *job)
{
    free(job->settings.interface);
    strings_free(&job->settings.shell);
    free(job->settings.binding.cpu_set);
    strings_free(&job->settings.binding.pins);
    free(job->settings.readers);
    free(job->binary);
}

void put_app(struct buffer *buffer, const struct app *app)
{
    put_u32(buffer, app->count);
    put_strings(buffer, &app->argv);
    put_strings(buffer, &app->env);
    put_u8(buffer, app->bare);
    put_string(buffer, app->directory);
    put_u8(buffer, app->directory_given);
    put_string(buffer, app->path);
}

struct app get_app(struct reader *reader)
{
    struct app app = {.count = get_u32(reader)};
    app.argv = get_strings(reader);
    app.env = get_strings(reader);
    app.bare = get_u8(reader);
    app.directory = text_copy(get_string(reader));
    app.directory_given = get_u8(reader);
    app.path = text_copy(get_string(reader));
    reader->bad |= !app.argv.count || app.count > MAX_RANKS;
    return app;
}

void app_free(struct app *app)
{
    strings_free(&app->argv);
    strings_free(&app->env);
    free(app->directory);
    free(app->path);
    *app = (struct app){0};
}

void put_world(struct buffer *buffer, const struct world *world)
{
    put_u32(buffer, world->index);
    put_u32(buffer, world->first);
    put_u32(buffer, world->parent);
    put_strings(buffer, &world->preput);
    put_strings(buffer, &world->hosts);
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
    struct world world = {.index = get_u32(reader)};
    world.first = get_u32(reader);
    world.parent = get_u32(reader);
    world.preput = get_strings(reader);
    world.hosts = get_strings(reader);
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
    *world = (struct world){0};
}

void put_rank_exit(struct buffer *buffer, const struct rank_exit *exit)
{
    put_u8(buffer, exit->kind);
    put_u32(buffer, (uint32_t)exit->code);
    put_string(buffer, exit->text);
    put_u8(buffer, exit->told);
    put_u8(buffer, exit->dumped_core);
    put_u64(buffer, exit->usage.wall);
    put_u64(buffer, exit->usage.cpu);
    put_u64(buffer, exit->usage.peak);
    put_u64(buffer, exit->memory_limit);
    put_u8(buffer, exit->cgroup_limit);
}

struct rank_exit get_rank_exit(struct reader *reader)
{
    struct rank_exit exit = {.kind = get_choice(reader, EXIT_ABORT)};
    exit.code = (int32_t)get_u32(reader);
    exit.text = get_string(reader);
    exit.told = get_u8(reader);
    exit.dumped_core = get_u8(reader);
    exit.usage.wall = get_u64(reader);
    exit.usage.cpu = get_u64(reader);
    exit.usage.peak = get_u64(reader);
    exit.memory_limit = get_u64(reader);
    exit.cgroup_limit = get_u8(reader);
    return exit;
}

void put_end_order(struct buffer *buffer, struct end_order order)
{
    put_string(buffer, order.signal ? signal_name(order.signal) : "");
    put_u32(buffer, order.linger);
    put_u8(buffer, order.cut_off);
}

struct end_order get_end_order(struct reader body)
{
    struct end_order order = {.signal = signal_number(get_string(&body))};
    order.linger = get_u32(&body);
    order.cut_off = get_u8(&body);
    return order;
}

void put_loss(struct buffer *buffer, const struct loss *loss)
{
    put_u8(buffer, loss->cause);
    put_u8(buffer, loss->phase);
    put_u32(buffer, loss->count);
    put_u32(buffer, loss->silence);
    put_string(buffer, loss->words);
    put_u8(buffer, loss->detail);
}

struct loss get_loss(struct reader *reader)
{
    struct loss loss = {.cause = get_choice(reader, LOSS_FAULT)};
    loss.phase = get_choice(reader, PHASE_RUNNING);
    loss.count = get_u32(reader);
    loss.silence = get_u32(reader);
    loss.words = get_string(reader);
    loss.detail = get_choice(reader, DETAIL_COUNT - 1);
    return loss;
}

uint32_t *number_nodes(const uint32_t *nodes, uint32_t size)
{
    uint32_t highest = 0, count = 0;
    for (uint32_t i = 0; i < size; i++)
        highest = GREATER(highest, nodes[i]);
    uint32_t *seen = mem_new((size_t)highest + 1, sizeof *seen), *numbers = mem_new(size, sizeof *numbers);
    for (uint32_t i = 0; i < size; i++) {
        if (!seen[nodes[i]])
            seen[nodes[i]] = ++count;
        numbers[i] = seen[nodes[i]] - 1;
    }
    free(seen);
    return numbers;
}
