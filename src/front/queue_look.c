#include "front/queue_look.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/proc.h"
#include "plan/hostset.h"
#include "plan/queue_fit.h"

/* Of a job that holds slots. Handed over. */
static char *record_path(const struct attempt *attempt, const char *id)
{
    char *name = text_format(QUEUE_PREFIX "%s", id), *path = text_sibling(attempt->queue.path, name);
    free(name);
    return path;
}

/* Returns whether the job names one of our hosts. With `taken`, it notes what the job holds there. */
static bool note_hosts(const struct plan *plan, const struct queue_record *record, struct taken **taken)
{
    bool shares = false;
    for (const struct host *host = record->hosts; host < record->hosts + record->host_count; host++) {
        uint32_t index = hostset_find(&plan->layout->all, host);
        shares |= index != NO_HOST;
        if (index == NO_HOST || !taken)
            continue;
        if (!taken[index])
            taken[index] = mem_new(1, sizeof **taken);
        cpuset_add_list(&taken[index]->slots, host->slots);
        cpuset_add_list(&taken[index]->gpus, host->gpus);
    }
    return shares;
}

/* A job whose owners died without a word may still have ranks, so its slots stay taken for its lease. */
static void see_holder(struct holders *holders, const struct plan *plan, const char *path,
                       struct queue_record *record)
{
    uint64_t now = boot_clock();
    int fd = record->free_at ? -1 : queue_fifo_open(path, QUEUE_HOLDS);
    if (fd < 0 && !record->free_at && errno != ESRCH) {
        holders->error = errno;
        return;
    }
    if (fd < 0 && !record->free_at)
        queue_record_set_free_at(path, record->free_at = now + record->lease);
    /* A time far ahead is from before this host last started. */
    if (record->free_at && (record->free_at <= now || record->free_at > now + 2 * record->lease)) {
        queue_record_remove(path);
    } else if (note_hosts(plan, record, holders->taken)) {
        size_t count = holders->ids.count;
        *APPEND(holders->fifos, count) = (struct pollfd){fd, POLLIN, 0};
        strings_add(&holders->ids, text_base_name(path) + strlen(QUEUE_PREFIX));
        holders->first_lapse = LESSER(holders->first_lapse, fd < 0 ? record->free_at - now : UINT64_MAX);
        fd = -1;
    }
    file_close(&fd);
}

struct holders queue_look_at_holders(const struct attempt *attempt, const struct strings *names,
                                     const struct strings *enclosing)
{
    struct holders holders = {mem_new(attempt->plan->host_count, sizeof(struct taken *)),
                              .first_lapse = UINT64_MAX};
    for (uint32_t i = 0; i < names->count; i++) {
        const char *name = names->items[i],
                   *id = text_starts(name, QUEUE_PREFIX) ? name + strlen(QUEUE_PREFIX) : "";
        if (strlen(id) != JOB_ID_SIZE || text_equal(id, attempt->job.id) || strings_have(enclosing, id))
            continue;
        char *path = text_sibling(attempt->queue.path, name);
        struct buffer bytes = {0};
        struct queue_record record;
        if (!queue_record_read(path, &bytes, &record))
            holders.error = errno == ENOENT ? holders.error : errno;
        else if (record.holds)
            see_holder(&holders, attempt->plan, path, &record);
        free(record.hosts);
        buffer_free(&bytes);
        free(path);
    }
    return holders;
}

void holders_free(struct holders *holders, const struct attempt *attempt)
{
    for (uint32_t i = 0; i < attempt->plan->host_count; i++)
        free(holders->taken[i]);
    for (uint32_t i = 0; i < holders->ids.count; i++)
        file_close(&holders->fifos[i].fd);
    strings_free(&holders->ids);
    free(holders->fifos);
    free(holders->taken);
}

/* A job that has stepped out of line still has its other FIFO. One that lacks both is dead. */
static void remove_if_dead(const struct attempt *attempt, const char *waiting_path, const char *id)
{
    char *path = record_path(attempt, id);
    struct stat status;
    int fd = queue_fifo_open(path, QUEUE_HOLDS);
    if (fd < 0 && errno == ESRCH) {
        queue_record_remove(waiting_path);
        if (file_lstat(path, &status) < 0)
            queue_record_remove(path);
    }
    file_close(&fd);
    free(path);
}

static int open_if_in_our_way(const struct attempt *attempt, const char *name)
{
    char *path = text_sibling(attempt->queue.path, name);
    struct buffer bytes = {0};
    struct queue_record record = {0};
    int fd = queue_fifo_open(path, QUEUE_WAITS);
    if (fd < 0)
        remove_if_dead(attempt, path, name + strlen(name) - JOB_ID_SIZE);
    /* A record that is still being written has no hosts yet. */
    else if (queue_record_read(path, &bytes, &record) && bytes.size &&
             !note_hosts(attempt->plan, &record, NULL))
        file_close(&fd);
    free(record.hosts);
    buffer_free(&bytes);
    free(path);
    return fd;
}

int queue_look_for_predecessor(const struct attempt *attempt, const struct strings *names,
                               char id[JOB_ID_SIZE + 1])
{
    for (const char *limit = text_base_name(attempt->queue.waiting_path);;) {
        const char *last = "";
        for (uint32_t i = 0; i < names->count; i++) {
            const char *name = names->items[i];
            if (text_starts(name, QUEUE_WAITING_PREFIX) && strlen(name) == strlen(limit) &&
                strcmp(name, limit) < 0 && strcmp(name, last) > 0)
                last = name;
        }
        if (!*last)
            return -1;
        int fd = open_if_in_our_way(attempt, last);
        snprintf(id, JOB_ID_SIZE + 1, "%s", last + strlen(last) - JOB_ID_SIZE);
        if (fd >= 0)
            return fd;
        limit = last;
    }
}

struct strings queue_enclosing_jobs(const struct attempt *attempt)
{
    struct strings ids = {0};
    struct process process = {.parent = attempt->front};
    while (text_variable("MPILITE_JOB") && process.parent > 1 && proc_read(process.parent, &process)) {
        char *id = proc_variable(process.pid, "MPILITE_JOB"), *path = record_path(attempt, id);
        if (strlen(id) == JOB_ID_SIZE && file_access(path, F_OK) == 0)
            strings_add_once(&ids, id);
        free(path);
        free(id);
    }
    return ids;
}

bool queue_fits_in(const struct attempt *attempt, const struct strings *ids)
{
    struct plan *plan = attempt->plan;
    struct holders own = {mem_new(plan->host_count, sizeof(struct taken *)), .first_lapse = 0};
    for (uint32_t i = 0; i < ids->count; i++) {
        struct buffer bytes = {0};
        struct queue_record record;
        char *path = record_path(attempt, ids->items[i]);
        queue_record_read(path, &bytes, &record);
        note_hosts(plan, &record, own.taken);
        free(record.hosts);
        buffer_free(&bytes);
        free(path);
    }
    for (uint32_t i = 0; i < plan->host_count; i++) {
        struct taken *others = mem_new(1, sizeof *others);
        for (uint32_t slot = 0; slot < LESSER(plan->hosts[i].listed, MAX_CPUS); slot++)
            if (!own.taken[i] || !cpuset_has(&own.taken[i]->slots, slot))
                cpuset_add(&others->slots, slot);
        free(own.taken[i]);
        own.taken[i] = others;
    }
    bool fits = queue_fit(plan, own.taken);
    holders_free(&own, attempt);
    return fits;
}
