#include "keeper/cgroup.h"

#include <stdlib.h>
#include <string.h>

#include "base/topology.h"

#define CGROUPS "/sys/fs/cgroup"

/* A line is NUMBER:CONTROLLERS:PATH, where version 2 names no controller. Handed over. */
static char *own_path(const char *controller, bool *version_1)
{
    char *text = sysfs_text("", "/proc/self/cgroup");
    const char *path = "";
    *version_1 = false;
    for (char *rest = text; rest && !*version_1;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *named = strsep(&line, ":");
        struct strings controllers = {0};
        strings_split(&controllers, line ? named : "", ",");
        *version_1 = strings_have(&controllers, controller);
        path = line && (*version_1 || !*named) ? line : path;
        strings_free(&controllers);
    }
    char *copy = text_copy(text_equal(path, "/") ? "" : path);
    free(text);
    return copy;
}

struct strings cgroup_directories(const char *controller, bool *version_1)
{
    struct strings directories = {0};
    char *path = own_path(controller, version_1);
    for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
        *end = '\0';
        strings_add_format(&directories, CGROUPS "%s%s%s", *version_1 ? "/" : "",
                           *version_1 ? controller : "", path);
    }
    free(path);
    return directories;
}

/* Version 2 has the quota and its period in one file. "max" and -1 mean no quota. */
static double quota_in(const char *directory, bool version_1)
{
    char *first = sysfs_text(directory, version_1 ? "/cpu.cfs_quota_us" : "/cpu.max"), *rest;
    long long quota = strtoll(first, &rest, 10);
    char *second = version_1 && quota > 0 ? sysfs_text(directory, "/cpu.cfs_period_us") : NULL;
    long long period = strtoll(second ? second : rest, NULL, 10);
    free(first);
    free(second);
    return quota > 0 && period > 0 ? (double)quota / (double)period : 0;
}

double cgroup_cpu_quota(void)
{
    bool version_1;
    double least = 0;
    struct strings directories = cgroup_directories("cpu", &version_1);
    for (uint32_t i = 0; i < directories.count; i++) {
        double quota = quota_in(directories.items[i], version_1);
        least = quota && (!least || quota < least) ? quota : least;
    }
    strings_free(&directories);
    return least;
}
