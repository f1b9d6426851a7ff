#include "keeper/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/loop.h"
#include "keeper/cgroup.h"

enum { INTERVAL = 5000 };

/*
 * The counts at the last two looks, since a large process takes a while to die. Each explained kill adds
 * 1.
 */
static struct {
    uint64_t older, newer, looked_at;
} kills;

/* The cgroup's count if it has one, as the node's includes other users' processes. */
static uint64_t count_kills(void)
{
    bool version_1;
    struct strings cgroups = cgroup_directories("memory", &version_1);
    char *text = sysfs_text(cgroups.items[0], "/memory.%s", version_1 ? "oom_control" : "events");
    if (!strstr(text, "oom_kill ")) {
        free(text);
        text = sysfs_text("", "/proc/vmstat");
    }
    const char *at = strstr(text, "oom_kill ");
    uint64_t count = at ? strtoull(at + strlen("oom_kill "), NULL, 10) : 0;
    free(text);
    strings_free(&cgroups);
    return count;
}

void memory_watch(void)
{
    if (kills.looked_at && loop_now() - kills.looked_at < INTERVAL)
        return;
    uint64_t count = count_kills();
    kills.older = kills.looked_at ? GREATER(kills.older, kills.newer) : count;
    kills.newer = count;
    kills.looked_at = GREATER(loop_now(), 1);
}

void memory_explain(struct rank_exit *exit)
{
    struct sysinfo system;
    if (count_kills() <= kills.older || sysinfo(&system) < 0)
        return;
    kills.older++;
    exit->memory_limit = (uint64_t)system.totalram * system.mem_unit;
    bool version_1;
    struct strings cgroups = cgroup_directories("memory", &version_1);
    for (uint32_t i = 0; i < cgroups.count; i++) {
        char *text = sysfs_text(cgroups.items[i], "/memory.%s", version_1 ? "limit_in_bytes" : "max");
        uint64_t limit = strtoull(text, NULL, 10);
        if (limit && limit < exit->memory_limit) {
            exit->memory_limit = limit;
            exit->cgroup_limit = true;
        }
        free(text);
    }
    strings_free(&cgroups);
}
