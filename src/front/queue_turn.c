#include "front/queue_turn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "common/task.h"
#include "plan/hostset.h"
#include "plan/queue_fit.h"

/* Milliseconds after which the first in line looks again, in case a job that restarted has left slots. */
enum { LOOK_AGAIN = 10 * 1000 };

/* What one look at the other jobs has found. */
struct look {
    const struct attempt *attempt;
    struct taken **taken;   /* by host */
    struct pollfd *holders; /* the FIFOs of the live jobs that hold slots on our hosts */
    uint32_t holder_count;
    struct strings holder_ids;
    uint64_t timeout;
    int before; /* the FIFO of the job before us, or -1 */
    uint64_t before_ticket;
    char before_id[JOB_ID_SIZE + 1];
    int error;
};

/* Frees the text. */
static void tell(enum turn_news news, char *text)
{
    task_post_text(news, text);
    free(text);
}

/* Returns whether the job names one of our hosts, and notes what it holds there. */
static bool note_hosts(struct look *look, const struct queue_record *record)
{
    bool shares = false;
    for (const struct host *host = record->hosts; host < record->hosts + record->host_count; host++) {
        uint32_t index = hostset_find(&look->attempt->plan->layout->all, host);
        shares |= index != NO_HOST;
        if (index == NO_HOST || !record->holds)
            continue;
        if (!look->taken[index])
            look->taken[index] = mem_new(1, sizeof **look->taken);
        cpuset_add_list(&look->taken[index]->slots, host->slots);
        cpuset_add_list(&look->taken[index]->gpus, host->gpus);
    }
    return shares;
}

static int open_fifo(struct look *look, const char *path, const char *suffix)
{
    int fd = queue_fifo_open(path, suffix);
    if (fd < 0 && errno != ESRCH)
        look->error = errno;
    return fd;
}

/* A job whose owners died without a word may still have ranks, so its slots stay taken for its lease. */
static void see_holder(struct look *look, const char *path, const char *id, struct queue_record *record)
{
    uint64_t now = boot_clock();
    int fd = record->free_at ? -1 : open_fifo(look, path, QUEUE_HOLDS);
    if (fd < 0 && !record->free_at && !look->error)
        queue_record_set_free_at(path, record->free_at = now + record->lease);
    /* A time far ahead is from before this host last started. */
    if (record->free_at && (record->free_at <= now || record->free_at > now + 2 * record->lease)) {
        queue_record_remove(path);
    } else if (note_hosts(look, record)) {
        strings_add(&look->holder_ids, id);
        *APPEND(look->holders, look->holder_count) = (struct pollfd){fd, POLLIN, 0};
        look->timeout = LESSER(look->timeout, fd < 0 ? record->free_at - now : LOOK_AGAIN);
        fd = -1;
    }
    file_close(&fd);
}

static bool is_before(uint64_t ticket, const char *id, uint64_t other_ticket, const char *other_id)
{
    return ticket != other_ticket ? ticket < other_ticket : strcmp(id, other_id) < 0;
}

static void see_waiter(struct look *look, const char *path, const char *id, const struct queue_record *record)
{
    const struct attempt *attempt = look->attempt;
    int fd = open_fifo(look, path, QUEUE_WAITS);
    if (fd < 0) {
        if ((fd = open_fifo(look, path, QUEUE_HOLDS)) < 0 && !look->error)
            queue_record_remove(path);
    } else if (is_before(record->ticket, id, attempt->ticket, attempt->job.id) &&
               is_before(look->before_ticket, look->before_id, record->ticket, id) &&
               note_hosts(look, record)) {
        file_close(&look->before);
        look->before = fd;
        look->before_ticket = record->ticket;
        memcpy(look->before_id, id, JOB_ID_SIZE);
        return;
    }
    file_close(&fd);
}

static struct look look_at_others(const struct attempt *attempt, const char *directory)
{
    struct look look = {attempt, mem_new(attempt->plan->host_count, sizeof(struct taken *)),
                        .timeout = LOOK_AGAIN, .before = -1};
    struct strings names = {0};
    look.error = file_list(directory, &names) ? 0 : errno;
    for (uint32_t i = 0; i < names.count; i++) {
        const char *id =
            text_starts(names.items[i], QUEUE_PREFIX) ? names.items[i] + strlen(QUEUE_PREFIX) : "";
        if (strlen(id) != JOB_ID_SIZE || text_equal(id, attempt->job.id))
            continue;
        char *path = text_format("%s/%s", directory, names.items[i]);
        struct buffer bytes = {0};
        struct queue_record record;
        if (!queue_record_read(path, &bytes, &record))
            look.error = errno == ENOENT ? look.error : errno;
        else if (record.holds)
            see_holder(&look, path, id, &record);
        else
            see_waiter(&look, path, id, &record);
        free(record.hosts);
        buffer_free(&bytes);
        free(path);
    }
    strings_free(&names);
    return look;
}

static void look_free(struct look *look)
{
    for (uint32_t i = 0; i < look->attempt->plan->host_count; i++)
        free(look->taken[i]);
    for (uint32_t i = 0; i < look->holder_count; i++)
        file_close(&look->holders[i].fd);
    file_close(&look->before);
    strings_free(&look->holder_ids);
    free(look->holders);
    free(look->taken);
}

/* A job that waits lists all its hosts, and one that holds slots only theirs. */
static bool write_own(const struct attempt *attempt, bool holds)
{
    const struct plan *plan = attempt->plan;
    struct queue_record record = {holds, .ticket = attempt->ticket};
    for (const struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++)
        if (holds ? host->slots : !host->lost)
            *APPEND(record.hosts, record.host_count) = host->host;
    record.lease = job_time_to_lapse(&attempt->job, 1 + (record.host_count - 1) / plan->settings.fanout);
    bool written = queue_record_write(attempt->queue.path, &record);
    free(record.hosts);
    return written;
}

static void sleep_on(struct look *look)
{
    uint32_t size = plan_size(look->attempt->plan);
    char *holders = strings_join(&look->holder_ids, ", ");
    tell(TURN_WAITING, look->before >= 0 ? text_format("queued: behind job %s", look->before_id)
                                         : text_format("queued: waiting for slots for %u rank%s, held by %s",
                                                       size, size == 1 ? "" : "s", holders));
    free(holders);
    if (look->before >= 0)
        poll(&(struct pollfd){look->before, POLLIN, 0}, 1, -1);
    else
        poll(look->holders, look->holder_count, (int)look->timeout);
}

static void grant(const struct attempt *attempt)
{
    struct buffer body = {0};
    for (uint32_t i = 0; i < attempt->plan->host_count; i++) {
        put_u32(&body, attempt->plan->hosts[i].slots);
        put_host(&body, &attempt->plan->hosts[i].host);
    }
    task_post(TURN_GRANTED, &body);
}

static bool lock_directory(int lock, const char *directory)
{
    WAITING_FOR(directory);
    return flock(lock, LOCK_EX) == 0;
}

/* Returns 0 once the job has its slots, or else an errno. The directory is locked when it returns. */
static int take_turns(const struct attempt *attempt, const char *directory, int lock)
{
    for (bool granted = false;;) {
        struct look look = look_at_others(attempt, directory);
        int error = look.error;
        if (!error && look.before < 0 && (granted = queue_fit(attempt->plan, look.taken)))
            error = write_own(attempt, true) ? 0 : errno;
        if (!error && !granted) {
            flock(lock, LOCK_UN);
            sleep_on(&look);
            lock_directory(lock, directory);
        }
        look_free(&look);
        if (error || granted)
            return error;
    }
}

void queue_turn_wait(void *context)
{
    const struct attempt *attempt = context;
    const char *path = attempt->queue.path;
    char *directory = mem_copy(path, (size_t)(text_base_name(path) - 1 - path)), byte;
    int lock = file_open(directory, O_RDONLY | O_CLOEXEC), waits = -1;
    /* The byte tells whoever waits for this job's slots that it has given them up for a restart. */
    bool entered = lock >= 0 && lock_directory(lock, directory) &&
                   (waits = queue_fifo_create(path, QUEUE_WAITS)) >= 0 && write_own(attempt, false) &&
                   file_write(attempt->queue.fifo, "", 1);
    int error = entered ? take_turns(attempt, directory, lock) : errno;
    while (read(attempt->queue.fifo, &byte, 1) > 0)
        continue;
    file_close(&waits);
    file_close(&lock);
    if (error)
        tell(TURN_FAILED, text_format("--queue: cannot use %s: %s", directory, strerror(error)));
    else
        grant(attempt);
    free(directory);
}
