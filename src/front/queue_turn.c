#include "front/queue_turn.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "common/job_sockets.h"
#include "common/task.h"
#include "front/early_control.h"
#include "front/queue_look.h"
#include "plan/queue_entry.h"
#include "plan/queue_fit.h"

/* Milliseconds between looks at a front that is stopped. */
enum { STOPPED_LOOK = 200 };

static struct {
    struct attempt *attempt;
    struct strings enclosing;
    int waits;           /* the FIFO that holds the job's place in line, or -1 */
    uint64_t entered_at; /* when its record was last made */
    bool granted, hopeless;
    int error;
} turn = {.waits = -1};

/* Frees the text. */
static void tell(enum turn_news news, char *text)
{
    task_post_text(news, text);
    free(text);
}

static bool front_is_stopped(void)
{
    struct process front;
    return proc_read(turn.attempt->front, &front) && front.state == 'T';
}

static void serve_caller(void)
{
    const struct attempt *attempt = turn.attempt;
    int fd = accept4(attempt->control, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    poll(&(struct pollfd){fd, POLLIN, 0}, 1, EARLY_REQUEST_TIMEOUT);
    struct strings about = attempt_describe(attempt, "queued", wall_clock(), plan_size(attempt->plan), 0);
    int number = early_control_serve(fd, &about);
    if (!number)
        return;
    struct buffer body = {0};
    put_u8(&body, (uint8_t)number);
    task_post(TURN_ENDED, &body);
    kill(attempt->front, SIGCONT);
    _exit(0);
}

static bool is_entered(void)
{
    const struct queue_place *place = &turn.attempt->queue;
    return queue_fifo_is_at(turn.waits, place->waiting_path, QUEUE_WAITS) &&
           queue_fifo_is_at(place->fifo, place->path, QUEUE_HOLDS) &&
           file_access(place->waiting_path, F_OK) == 0;
}

static bool enter(void)
{
    struct queue_place *place = &turn.attempt->queue;
    turn.entered_at = boot_clock();
    return job_sockets_make_directory_of(place->path) &&
           queue_fifo_renew(&place->fifo, place->path, QUEUE_HOLDS) &&
           queue_fifo_renew(&turn.waits, place->waiting_path, QUEUE_WAITS) &&
           queue_entry_write(turn.attempt, false);
}

static void renew_socket(void)
{
    int renewed = job_sockets_renew();
    if (renewed >= 0) {
        file_close(&turn.attempt->control);
        turn.attempt->control = renewed;
    }
}

/* Serves callers meanwhile. Returns whether one of the FIFOs has woken it. */
static bool sleep_on(const struct pollfd *fifos, size_t count, uint64_t milliseconds)
{
    struct pollfd *all = mem_new(count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = fifos[i];
    all[count] = (struct pollfd){turn.attempt->control, POLLIN, 0};
    int ready = poll(all, count + 1, (int)LESSER(milliseconds, RENEWAL_INTERVAL));
    bool called = all[count].revents;
    free(all);
    if (called)
        serve_caller();
    return ready > called;
}

static void wait_behind(int predecessor, const char *id)
{
    tell(TURN_WAITING, text_format("queued: behind job %s", id));
    while (!sleep_on(&(struct pollfd){predecessor, POLLIN, 0}, 1, UINT64_MAX) && is_entered())
        renew_socket();
    close(predecessor);
}

/* A job that is stopped lets others pass, and after SIGCONT takes its old place again. */
static void step_aside(void)
{
    file_close(&turn.waits);
    while (front_is_stopped()) {
        sleep_on(NULL, 0, STOPPED_LOOK);
        renew_socket();
    }
}

static void wait_for_slots(const struct holders *holders)
{
    uint32_t size = plan_size(turn.attempt->plan);
    char *ids = strings_join(&holders->ids, ", ");
    tell(TURN_WAITING,
         text_format("queued: waiting for slots for %u rank%s, held by %s", size, size == 1 ? "" : "s", ids));
    free(ids);
    sleep_on(holders->fifos, holders->ids.count, holders->first_lapse);
}

/* Only the records: a long line has three times as many sockets and FIFOs. */
static bool list_queue(struct strings *names)
{
    char *directory = text_sibling(turn.attempt->queue.path, ".");
    WAITING_FOR(directory);
    DIR *stream = file_opendir(directory);
    for (struct dirent *entry; stream && (entry = readdir(stream));)
        if (*entry->d_name == *QUEUE_PREFIX && !strchr(entry->d_name, '.'))
            strings_add(names, entry->d_name);
    free(directory);
    return stream && closedir(stream) == 0;
}

/* Unlocks the directory, of which `names` were listed under the lock. */
static void try_for_slots(const struct strings *names, int *lock)
{
    struct attempt *attempt = turn.attempt;
    struct holders holders = queue_look_at_holders(attempt, names, &turn.enclosing);
    turn.error = holders.error;
    /* If our own files are still there, no cleaner has taken the holders' either. */
    bool complete = !turn.error && is_entered();
    if (complete && (turn.granted = queue_fit(attempt->plan, holders.taken)) &&
        !queue_entry_write(attempt, true))
        turn.error = errno;
    file_close(lock);
    /* The other holders may be waiting for inner jobs of their own, which want our parent's slots. */
    turn.hopeless =
        complete && !turn.granted && turn.enclosing.count && !queue_fits_in(attempt, &turn.enclosing);
    if (complete && !turn.granted && !turn.hopeless)
        wait_for_slots(&holders);
    holders_free(&holders, attempt);
}

/* A job that has just come is seldom the first, so it looks without the lock. Any other job mostly is. */
static void take_step(bool locked)
{
    char id[JOB_ID_SIZE + 1];
    struct strings names = {0};
    int lock = -1;
    if ((!is_entered() && !enter()) || (locked && (lock = queue_lock(turn.attempt->queue.path, true)) < 0) ||
        !list_queue(&names)) {
        turn.error = errno == ENOENT ? 0 : errno;
        file_close(&lock);
        return;
    }
    renew_socket();
    int predecessor = turn.enclosing.count ? -1 : queue_look_for_predecessor(turn.attempt, &names, id);
    bool stopped = predecessor < 0 && front_is_stopped();
    /* After the directory has been cleaned, not every job may have made its files again. */
    bool too_soon = predecessor < 0 && locked && boot_clock() - turn.entered_at < LONGEST_RENEWAL &&
                    job_sockets_are_missing();
    if (locked && predecessor < 0 && !stopped && !too_soon)
        try_for_slots(&names, &lock);
    file_close(&lock);
    strings_free(&names);
    if (predecessor >= 0)
        wait_behind(predecessor, id);
    else if (stopped)
        step_aside();
    else if (too_soon)
        sleep_on(NULL, 0, RENEWAL_LOOK);
}

/* The byte tells whoever waits for this job's slots that it has given them up for a restart. */
static void give_up_slots(const struct queue_place *place)
{
    if (file_unlink(place->path) == 0)
        file_write(place->fifo, "", 1);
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

void queue_turn_wait(void *context)
{
    struct attempt *attempt = turn.attempt = context;
    /* A SIGSTOP to the front's process group must not reach it. */
    setsid();
    turn.enclosing = queue_enclosing_jobs(attempt);
    give_up_slots(&attempt->queue);
    for (bool locked = false; !turn.granted && !turn.hopeless && !turn.error; locked = true)
        take_step(locked);
    for (char byte; read(attempt->queue.fifo, &byte, 1) > 0;)
        continue;
    queue_record_remove(attempt->queue.waiting_path);
    file_close(&turn.waits);
    const char *path = attempt->queue.path;
    if (turn.hopeless)
        tell(TURN_FAILED,
             text_format("--queue: this job runs inside job %s, and needs more slots than that one holds or "
                         "are free; it could wait for ever, so give the outer job enough for both",
                         turn.enclosing.items[0]));
    else if (turn.error)
        tell(TURN_FAILED, text_format("--queue: cannot use %.*s: %s", (int)(text_base_name(path) - 1 - path),
                                      path, strerror(turn.error)));
    else
        grant(attempt);
}
