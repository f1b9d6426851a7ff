#include "coordinator/event_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/stream.h"
#include "common/rows.h"
#include "coordinator/main.h"

enum { FORMAT_VERSION = 1 };

static struct {
    const struct attempt *attempt;
    struct stream file;
    struct buffer line;
} events;

int event_log_create(const char *path)
{
    /* A file that stdout or stderr already goes to keeps what it holds, and its one position. */
    struct stat named, standard;
    for (int fd = 1; fd <= 2; fd++)
        if (stat(path, &named) == 0 && S_ISREG(named.st_mode) && fstat(fd, &standard) == 0 &&
            named.st_dev == standard.st_dev && named.st_ino == standard.st_ino)
            return fcntl(fd, F_DUPFD_CLOEXEC, 3);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0)
        complain("--events: cannot write %s: %s", path, strerror(errno));
    return fd;
}

void event_log_open(const struct attempt *attempt)
{
    events.attempt = attempt;
    struct stat status;
    if (attempt->events < 0 || fstat(attempt->events, &status) < 0)
        return;
    int flags = fcntl(attempt->events, F_GETFL);
    stream_open(&events.file, -1, attempt->events);
    /* A file never blocks, and its flags may be those of the user's stdout. */
    if (S_ISREG(status.st_mode))
        fcntl(attempt->events, F_SETFL, flags);
}

static bool begin(const char *name)
{
    if (!events.file.open)
        return false;
    uint64_t now = wall_clock();
    put_format(&events.line, "{\"version\":%d,\"time\":%llu.%03u,\"job\":\"%s\",\"event\":\"%s\"",
               FORMAT_VERSION, (unsigned long long)now / 1000, (unsigned)(now % 1000), events.attempt->job.id,
               name);
    return true;
}

static void finish(void)
{
    stream_write(&events.file, reader_of(events.line.data, events.line.size), reader_of("}\n", 2));
    buffer_consume(&events.line, events.line.size);
    if (!events.file.blocked)
        stream_flush(&events.file);
}

void event_log_start(const struct records *records)
{
    if (!begin("start"))
        return;
    char *command = records_command(records);
    json_text(&events.line, "name", records->plan->name);
    json_number(&events.line, "pid", events.attempt->front);
    json_number(&events.line, "attempt", events.attempt->job.attempt);
    json_number(&events.line, "ranks", records_size(records));
    json_number(&events.line, "nodes", records_busy_nodes(records));
    json_text(&events.line, "command", command);
    free(command);
    finish();
}

static void add_member(const struct records *records, uint32_t proc)
{
    const struct rank_record *member = &records->members[proc];
    json_number(&events.line, "world", member->world);
    json_number(&events.line, "rank", member->rank);
    json_text(&events.line, "host", records->hosts[member->node].name);
    if (member->pid)
        json_number(&events.line, "pid", member->pid);
    else
        json_text(&events.line, "pid", NULL);
}

void event_log_rank(const struct records *records, uint32_t proc)
{
    if (!begin("rank"))
        return;
    add_member(records, proc);
    finish();
}

void event_log_exit(const struct records *records, uint32_t proc, const struct rank_exit *exit)
{
    if (!begin(exit->kind == EXIT_ABORT ? "abort" : "exit"))
        return;
    add_member(records, proc);
    if (exit->kind == EXIT_ABORT) {
        json_number(&events.line, "code", exit->code);
    } else {
        json_number(&events.line, "status", records->members[proc].status);
        json_text(&events.line, "signal", exit->kind == EXIT_SIGNAL ? exit->text : NULL);
        put_format(&events.line, ",\"failed\":%s", records->members[proc].failed ? "true" : "false");
    }
    finish();
}

void event_log_lost(const struct records *records, uint32_t node, const char *reason)
{
    if (!begin("lost"))
        return;
    json_text(&events.line, "host", records->hosts[node].name);
    put_text(&events.line, ",\"ranks\":[");
    for (uint32_t proc = 0, listed = 0; proc < records->member_count && !records->members[proc].world; proc++)
        if (records->members[proc].node == node)
            put_format(&events.line, "%s%u", listed++ ? "," : "", proc);
    put_u8(&events.line, ']');
    json_text(&events.line, "reason", reason);
    finish();
}

void event_log_plain(const char *name)
{
    if (begin(name))
        finish();
}

void event_log_restart(uint32_t attempt, int status)
{
    if (!begin("restart"))
        return;
    json_number(&events.line, "attempt", attempt);
    json_number(&events.line, "status", status);
    finish();
}

void event_log_end(int status)
{
    if (!begin("end"))
        return;
    json_number(&events.line, "status", status);
    finish();
}

bool event_log_written(void)
{
    return !events.file.out.size;
}
