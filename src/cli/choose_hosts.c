/* Chooses the source of hosts, and joins the hostfile, the job's lists and the programs' into one set. */
#include <stdlib.h>

#include "cli/request.h"
#include "plan/allocation.h"
#include "plan/hostfile.h"
#include "plan/rankfile.h"
#include "plan/textfile.h"

struct builder {
    struct request *request;
    struct layout *layout;
    struct hostset file; /* or whatever stands in for one: an allocation, this host */
    bool joining;        /* the job has no hosts but its programs', so their slots add up */
    bool skipped_local;
};

/* For when no option names a host. */
static char *read_default_source(struct request *request, struct hostset *file)
{
    static const char *const peers[] = {"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE"};
    const char *path = text_variable("MPILITE_HOSTFILE");
    if (path || allocation_variable()) {
        strings_add_format(&request->notes, "hosts come from %s",
                           path ? "MPILITE_HOSTFILE" : allocation_variable());
        return path ? hostfile_read(file, path) : allocation_read(file);
    }
    for (size_t i = 0; i < COUNT(peers); i++) {
        if (!(path = text_variable(peers[i])))
            continue;
        char *error = hostfile_read(file, path);
        if (!error) {
            strings_add_format(&request->notes, "hosts come from %s", peers[i]);
            return NULL;
        }
        strings_add_format(&request->warnings, "skipping %s: %s", peers[i], error);
        free(error);
        hostset_free(file);
    }
    if (request->default_hostfile && !text_equal(request->default_hostfile, "none"))
        return hostfile_read(file, request->default_hostfile);
    if (request->default_hosts)
        return hostfile_parse_list(file, "the default hosts", request->default_hosts);
    if (request->mapping.policy == MAP_RANK_FILE)
        return NULL;
    request->no_hosts = true;
    struct topology topology = request->plan.queue ? topology_read("") : (struct topology){0};
    free(topology.cpus);
    return hostfile_parse_list(
        file, "mpilite", request_keep(request, "localhost %u", GREATER(topology.objects[LEVEL_CORE], 1)));
}

/* Completes a listed host from the hostfile, of which the list is a selection. */
static char *select_from_file(const struct builder *builder, struct plan_host *listed, uint32_t *slots)
{
    uint32_t index = hostset_find(&builder->file, &listed->host);
    if (index >= builder->file.host_count || hostset_excludes(&builder->file, &listed->host))
        return text_format("host '%s' is not in the hostfile '%s'", listed->host.name,
                           builder->request->hostfile);
    const struct plan_host *filed = &builder->file.hosts[index];
    listed->local &= filed->local;
    listed->host.user = *listed->host.user ? listed->host.user : filed->host.user;
    listed->host.port = listed->host.port ? listed->host.port : filed->host.port;
    listed->max_slots = filed->max_slots ? filed->max_slots : listed->max_slots;
    *slots = filed->slots;
    return NULL;
}

/* Enters one line of `source`. `given` counts the slots that the source gave each of its hosts so far. */
static char *adopt_line(struct builder *builder, const struct hostset *source, struct line line,
                        uint32_t *given, struct lines *lines)
{
    const struct request *request = builder->request;
    struct plan_host listed = source->hosts[line.host];
    if (hostset_excludes(source, &listed.host))
        return NULL;
    given += line.host;
    char *error = NULL;
    if (request->hostfile && source != &builder->file) {
        uint32_t slots = 0;
        if ((error = select_from_file(builder, &listed, &slots)))
            return error;
        if (!line.counted)
            line.slots = *given ? 0 : (listed.slots = slots);
    }
    uint32_t per_node = builder->layout->per_node;
    if (per_node && line.slots)
        line.slots = *given ? 0 : per_node;
    else if (request->mapping.policy == MAP_SEQUENCE)
        line.slots = LESSER(line.slots, 1);
    builder->skipped_local |= request->no_local && listed.local;
    if (!line.slots || (request->no_local && listed.local))
        return NULL;
    if ((error = hostset_enter(&builder->layout->all, &listed.host, &line.host)))
        return error;

    struct plan_host *host = &builder->layout->all.hosts[line.host];
    *given = LESSER(*given + line.slots, MAX_RANKS + 1U);
    host->slots = builder->joining && !per_node ? LESSER(host->slots + line.slots, MAX_RANKS + 1U)
                                                : GREATER(host->slots, *given);
    host->max_slots = GREATER(host->max_slots, listed.max_slots);
    if (host->max_slots)
        host->slots = LESSER(host->slots, host->max_slots);
    host->listed = per_node ? GREATER(host->listed, listed.slots) : host->slots;
    *APPEND(lines->items, lines->count) = line;
    return NULL;
}

static char *adopt(struct builder *builder, const struct hostset *source, struct lines *lines)
{
    uint32_t *given = mem_new(source->host_count, sizeof *given);
    char *error = NULL;
    for (uint32_t i = 0; i < source->lines.count && !error; i++)
        error = adopt_line(builder, source, source->lines.items[i], given, lines);
    free(given);
    if (source != &builder->file)
        strings_add_all(&builder->request->warnings, &source->warnings);
    if (error || lines->count || !source->host_count)
        return error;
    return text_copy(builder->skipped_local ? "no host is left to run on without this one (-nolocal)"
                                            : "no host has a slot to run on");
}

/* Whether programs name different hostfiles. One alone is the whole job's, wherever it stands. */
static bool has_several_files(const struct request *request)
{
    for (uint32_t i = 0; i < request->segment_count; i++)
        if (request->segments[i].hostfile && !text_equal(request->segments[i].hostfile, request->hostfile))
            return true;
    return false;
}

/* A program without a hostfile of its own keeps that of the program before it. */
static char *adopt_own_files(struct builder *builder)
{
    struct request *request = builder->request;
    struct layout *layout = builder->layout;
    char *error = NULL;
    for (uint32_t i = 0; i < request->segment_count && !error; i++) {
        const struct segment *segment = &request->segments[i];
        if (segment->hostfile) {
            hostset_free(&builder->file);
            error = hostfile_read(&builder->file, request->hostfile = segment->hostfile);
            strings_add_all(&request->warnings, &builder->file.warnings);
        }
        const struct hostset *list = segment->hosts.host_count ? &segment->hosts : &request->job.hosts;
        error = error ? error : adopt(builder, list->host_count ? list : &builder->file, &layout->own[i]);
        for (uint32_t j = 0; j < layout->own[i].count; j++)
            *APPEND(layout->all.lines.items, layout->all.lines.count) = layout->own[i].items[j];
    }
    return error;
}

static char *adopt_all(struct builder *builder, uint32_t lists)
{
    struct request *request = builder->request;
    struct layout *layout = builder->layout;
    struct lines *job = &layout->all.lines;
    char *error = NULL;
    if (request->job.hosts.host_count)
        error = adopt(builder, &request->job.hosts, job);
    else if (!lists || lists < request->segment_count || request->singleton)
        error = adopt(builder, &builder->file, job);
    builder->joining = !job->count && !request->hostfile;
    bool join = !job->count;
    for (uint32_t i = 0; i < request->segment_count && !error; i++) {
        error = adopt(builder, &request->segments[i].hosts, &layout->own[i]);
        for (uint32_t j = 0; join && j < layout->own[i].count; j++)
            *APPEND(job->items, job->count) = layout->own[i].items[j];
    }
    return error;
}

static char *read_rank_file(struct request *request)
{
    struct layout *layout = request->plan.layout;
    struct binding *binding = &request->plan.settings.binding;
    const char *path = request->mapping.file;
    char *error = NULL, *text = textfile_read("rank file", path, &error);
    if (text)
        error = rankfile_parse(&layout->all, path, text, &binding->pins);
    free(text);
    binding->pin_kind = PINS_FILE;
    binding->bound = request->bind.kind != BIND_NONE;
    uint64_t size = 0;
    for (uint32_t i = 0; i < request->segment_count; i++) {
        size += GREATER(request->segments[i].count, 1);
        layout->own[i].count = 0;
    }
    if (!error && size > binding->pins.count)
        error = text_format("'%s' has no line for rank %u", path, binding->pins.count);
    return error;
}

char *choose_hosts(struct request *request)
{
    struct layout *layout = request->plan.layout;
    layout->own = mem_new(request->segment_count, sizeof *layout->own);
    layout->own_count = request->segment_count;

    struct builder builder = {.request = request, .layout = layout};
    uint32_t lists = 0;
    for (uint32_t i = 0; i < request->segment_count; i++)
        lists += request->segments[i].hosts.host_count > 0;
    char *error = NULL;
    if (request->hostfile)
        error = hostfile_read(&builder.file, request->hostfile);
    else if ((!lists && !request->job.hosts.host_count) || request->singleton)
        error = read_default_source(request, &builder.file);
    strings_add_all(&request->warnings, &builder.file.warnings);
    if (!error)
        error = has_several_files(request) ? adopt_own_files(&builder) : adopt_all(&builder, lists);
    hostset_free(&builder.file);
    if (!error && request->mapping.policy == MAP_RANK_FILE)
        error = read_rank_file(request);

    request->plan.hosts = layout->all.hosts;
    request->plan.host_count = layout->all.host_count;
    /* Without hosts, --queue shares out this host's cores, but the default is still one rank. */
    layout->open_count = request->segment_count == 1 && !request->segments->count &&
                         !(request->no_hosts && request->plan.queue && !layout->per_node);
    for (uint32_t i = 0; i < request->segment_count; i++)
        request->segments[i].count = GREATER(request->segments[i].count, 1);
    return error;
}
