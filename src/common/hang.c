#include "common/hang.h"

#include "base/text.h"

#define CURE "see whether its file system hangs, or it is a FIFO that nobody has open"

/* %p is the path, %n the subject, and %t the seconds. */
static const char *const wordings[] = {
    [HANG_STILL_WAITING] = "still waiting for %p; " CURE,
    [HANG_GAVE_UP] = "gave up waiting for %p; " CURE,
    [HANG_CONTROL_SOCKET] = "gave up removing %n; " CURE,
    [HANG_JOB_LIST] = "gave up waiting for %n, so jobs that are listed there are left out; " CURE,
    [HANG_QUEUE] =
        "still waiting for %p; see whether its file system hangs, or another --queue job is stopped",
    [HANG_SCONTROL] = "%p has not answered for %t s, so ranks may lack some of the allocation's GPUs; "
                      "see whether Slurm's controller is up, or raise --start-timeout",
    [HANG_PYTHON] = "%n has not started after %t s; see what its site packages do, or raise --start-timeout",
    [HANG_STAGE] = "--stage: still reading %p after %t s; " CURE ", or raise --start-timeout",
    [HANG_FETCH] = "still writing %p after %t s; see whether its file system hangs, or raise --start-timeout",
    [HANG_ON_NODE] = "%p does not answer; it is on a file system that hangs",
    [HANG_REMOTE_SHELL] = "cannot run the remote shell: the file system of %p on %n does not answer",
    [HANG_BINARY] = "cannot read the mpilite to send: the file system of %p on %n does not answer",
    [HANG_CACHE] = "%n does not answer, so nothing is cached; XDG_CACHE_HOME on that node chooses the place",
    [HANG_LASTING_PLACE] =
        "%p does not answer, so results on this node may not outlast a reboot; --tmpdir chooses their place",
    [HANG_REMOVAL] = "cannot remove %p: its file system does not answer; try mpilite --clean later",
    [HANG_CLEAN] = "cannot clean %p: it is on a file system that hangs",
    [HANG_CLEAN_CACHE] = "cannot empty the cache: %p is on a file system that hangs",
    [HANG_GDB] = "--stacks does without gdb: %p is on a file system that hangs",
};

char *hang_message(enum hang hang, struct hang_facts facts)
{
    struct buffer text = {0};
    for (const char *at = wordings[hang]; *at; at++) {
        if (*at != '%')
            put_raw(&text, at, 1);
        else if (*++at == 't')
            put_format(&text, "%g", facts.milliseconds / 1000.0);
        else
            put_text(&text, *at == 'p' ? facts.path : facts.subject);
    }
    return buffer_take(&text);
}
