/*
 * The view of --share. The keeper makes two mount namespaces, one like the node's and one for the ranks, and
 * passes between them. Nothing needs unmounting: all goes with the last process.
 */
#include "files/node/share_servers.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/pattern.h"
#include "files/node/software.h"
#include "files/node/view_tree.h"

#define DRIVERS NODE_FILES "/lib"
#define OR_SHIP "; or use --ship, which needs nothing"

/* The node's identity. Ranks never get the head's file of such a name. */
static const char *const identity[] = {"hosts",       "hostname",      "passwd",    "group",
                                       "resolv.conf", "nsswitch.conf", "machine-id"};
/* These are the node's only if it has them. */
static const char *const driver_settings[] = {"libibverbs.d", "OpenCL"};
/* Libraries that must fit the node's kernel or its adapters. */
static const char *const drivers[] = {"libcuda.so*",    "libcudadebugger.so*", "libnvidia-*.so*",
                                      "libnvcuvid.so*", "libnvrm*.so*",        "libnvos.so*",
                                      "libdxcore.so*",  "libibverbs.so*",      "librdmacm.so*",
                                      "libmlx*.so*",    "libefa.so*"};
static const char *const driver_places[] = {"/usr/lib/*-linux-gnu*", "/usr/lib/*-linux-gnu*/tegra",
                                            "/usr/lib/*-linux-gnu*/nvidia", "/usr/lib64", "/usr/lib/wsl/lib"};

static struct {
    int outside, inside; /* the namespaces; -1 without a view */
    int directory;       /* the working directory inside, while the keeper is outside */
    bool entered, has_drivers;
} view = {-1, -1, .directory = -1};

struct strings share_view_own_files(void)
{
    struct strings names = {0};
    for (size_t i = 0; i < COUNT(identity); i++)
        strings_add(&names, identity[i]);
    for (size_t i = 0; i < COUNT(driver_settings); i++) {
        char *path = text_format("/etc/%s", driver_settings[i]);
        if (file_access(path, F_OK) == 0)
            strings_add(&names, driver_settings[i]);
        free(path);
    }
    return names;
}

static bool write_text(const char *path, char *text)
{
    int fd = file_open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && file_write(fd, text, strlen(text));
    file_close(&fd);
    free(text);
    return written;
}

static char *explain_no_namespace(void)
{
    int error = errno;
    char *restricted = sysfs_text("", "/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    const char *cure =
        *restricted == '1' ? "as root there, run: sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        : error == ENOSPC  ? "as root there, run: sysctl user.max_user_namespaces=1000"
        : error == EINVAL  ? "its kernel needs CONFIG_USER_NS, unless you log in as root"
        : geteuid()        ? "allow user namespaces there, or in Docker add --privileged, or log in as root"
                           : "in Docker, add --cap-add SYS_ADMIN --device /dev/fuse";
    free(restricted);
    return text_format("--share cannot make a private namespace: %s; %s" OR_SHIP, strerror(error), cure);
}

/* Root needs no user namespace. Anyone else keeps the same ids in one. Returns NULL, or a message to free. */
static char *leave_namespace(const struct exports *exports)
{
    struct utsname system;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (exports->software && uname(&system) == 0 && !text_equal(system.machine, exports->cpu))
        return text_format(
            "--share cannot run the software of a head with %s on %s; use --share-dir with the node's "
            "own programs, or with --ship --sysroot",
            exports->cpu, system.machine);
    bool left = unshare(CLONE_NEWNS | (uid ? CLONE_NEWUSER : 0)) == 0 &&
                (!uid || (write_text("/proc/self/setgroups", text_copy("deny")) &&
                          write_text("/proc/self/uid_map", text_format("%u %u 1", uid, uid)) &&
                          write_text("/proc/self/gid_map", text_format("%u %u 1", gid, gid)))) &&
                mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
    return left ? NULL : explain_no_namespace();
}

/* Returns NULL and sets `*fuse`, or a message to free. */
static char *mount_fuse(const char *directory, enum share_mount which, int *fuse)
{
    if ((*fuse = file_open("/dev/fuse", O_RDWR | O_CLOEXEC)) < 0)
        return text_format("--share cannot open /dev/fuse: %s; as root there, run: modprobe fuse; chmod 666 "
                           "/dev/fuse" OR_SHIP,
                           strerror(errno));
    /* The head judges each call on the writable mount. For the other, the kernel can. */
    bool software = which == MOUNT_SOFTWARE;
    char *options = text_format("fd=%d,rootmode=40000,user_id=%u,group_id=%u%s", *fuse, geteuid(), getegid(),
                                software ? ",default_permissions" : "");
    bool mounted = mount("mpilite", directory, "fuse.mpilite",
                         MS_NOSUID | MS_NODEV | (software ? MS_RDONLY : 0), options) == 0;
    free(options);
    if (mounted)
        return NULL;
    file_close(fuse);
    return text_format("--share cannot mount FUSE: %s; without root that needs Linux 4.18" OR_SHIP,
                       strerror(errno));
}

char *share_try(const struct exports *exports)
{
    int fuse = -1;
    char *problem = leave_namespace(exports);
    problem = problem ? problem : mount_fuse("/dev", MOUNT_WORK, &fuse);
    file_close(&fuse);
    return problem;
}

static enum share_mount mount_of(const struct exported *exported)
{
    return exported->kind == EXPORT_WRITABLE ? MOUNT_WORK : MOUNT_SOFTWARE;
}

/* While this process has the descriptor, the death of the server would not free the ranks. */
static char *start_mount(const char *base, enum share_mount which, void (*give)(enum share_mount, int))
{
    int fuse;
    char *directory = text_format("%s/%d", base, which);
    file_mkdir(directory, 0700);
    char *problem = mount_fuse(directory, which, &fuse);
    if (!problem)
        give(which, fuse);
    file_close(&fuse);
    free(directory);
    return problem;
}

static char *start_mounts(const struct exports *exports, const char *base,
                          void (*give)(enum share_mount, int))
{
    bool needed[MOUNT_COUNT] = {false};
    char *problem = NULL;
    for (uint32_t i = 0; i < exports->count; i++)
        needed[mount_of(&exports->items[i])] |= exports->items[i].kind != EXPORT_LINK;
    for (enum share_mount which = 0; which < MOUNT_COUNT && !problem; which++)
        problem = needed[which] ? start_mount(base, which, give) : NULL;
    return problem;
}

/* Returns the path that could not be shown, or NULL. */
static const char *show_exports(const struct exports *exports, const char *base)
{
    for (uint32_t i = 0; i < exports->count; i++) {
        const struct exported *exported = &exports->items[i];
        char *source = text_format("%s/%d/%u", base, mount_of(exported), i);
        WAITING_FOR(exported->path);
        bool shown = exported->kind == EXPORT_LINK ? view_tree_link(exported->target, exported->path)
                                                   : view_tree_bind(source, exported->path);
        free(source);
        if (!shown)
            return exported->path;
    }
    return NULL;
}

static bool show_own_file(const char *source, const char *directory)
{
    char *path = text_format("%s/%s", directory, text_base_name(source));
    bool shown = view_tree_bind(source, path);
    free(path);
    return shown;
}

static void show_own_files(void)
{
    struct strings names = share_view_own_files(), places = {0}, found = {0};
    for (uint32_t i = 0; i < names.count; i++)
        strings_add_format(&found, "/etc/%s", names.items[i]);
    for (uint32_t i = 0; i < found.count; i++)
        show_own_file(found.items[i], NODE_FILES "/etc");
    strings_free(&found);
    for (size_t i = 0; i < COUNT(driver_places); i++)
        pattern_find_paths(&places, "%s", driver_places[i]);
    for (uint32_t place = 0; place < places.count; place++) {
        struct strings files = {0};
        file_list(places.items[place], &files);
        for (uint32_t file = 0; file < files.count; file++)
            for (size_t i = 0; i < COUNT(drivers); i++)
                if (pattern_matches(drivers[i], files.items[file]))
                    strings_add_format(&found, "%s/%s", places.items[place], files.items[file]);
        pattern_find_paths(&found, "%s/libibverbs/lib*-rdmav*.so", places.items[place]);
        strings_free(&files);
    }
    for (uint32_t i = 0; i < found.count; i++)
        view.has_drivers |= show_own_file(found.items[i], DRIVERS);
    strings_free(&found);
    strings_free(&places);
    strings_free(&names);
}

static int open_namespace(void)
{
    return file_open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
}

/* The mounts and the new root lie in one that no bind of the node's directories takes along. */
static char *build(const struct exports *exports, const char *base, void (*give)(enum share_mount, int))
{
    char *root = text_format("%s/root", base), *problem = NULL;
    const char *failed = base;
    if ((view.outside = open_namespace()) >= 0 && unshare(CLONE_NEWNS) == 0 && file_mkdir(base, 0700) == 0 &&
        mount("mpilite", base, "tmpfs", 0, NULL) == 0 && mount(NULL, base, NULL, MS_UNBINDABLE, NULL) == 0 &&
        file_mkdir(root, 0700) == 0 && !(problem = start_mounts(exports, base, give)) &&
        view_tree_begin(root))
        failed = show_exports(exports, base);
    if (!failed && exports->software)
        show_own_files();
    if (!failed && ((view.inside = open_namespace()) < 0 || !view_tree_enter()))
        failed = "/";
    if (failed && !problem)
        problem = text_format("--share cannot show %s to the ranks: %s", failed, strerror(errno));
    free(root);
    return problem;
}

char *share_mount(const struct exports *exports, const char *scratch, void (*give)(enum share_mount, int))
{
    if (!*scratch)
        return text_copy("--share needs a writable /dev/shm or /tmp");
    char *base = text_format("%s/view", scratch), *problem = leave_namespace(exports);
    problem = problem ? problem : build(exports, base, give);
    if (view.outside >= 0)
        setns(view.outside, CLONE_NEWNS);
    free(base);
    return problem;
}

/* setns refuses a process whose threads share its root and directory. */
static bool move_to(int namespace)
{
    return unshare(CLONE_FS) == 0 && setns(namespace, CLONE_NEWNS) == 0;
}

bool share_enter(void)
{
    if (view.outside < 0)
        return true;
    view.entered = move_to(view.inside);
    return view.entered && (view.directory < 0 || fchdir(view.directory) == 0);
}

void share_leave(void)
{
    if (!view.entered)
        return;
    view.entered = false;
    file_close(&view.directory);
    view.directory = file_open(".", O_PATH | O_CLOEXEC);
    move_to(view.outside);
}

void share_set_variables(const struct exports *exports, struct environment *env)
{
    const char *search = strings_value(&env->entries, "LD_LIBRARY_PATH");
    if (view.has_drivers)
        environment_set(env, ORIGIN_NODE, "LD_LIBRARY_PATH=" DRIVERS "%s%s", search && *search ? ":" : "",
                        search ? search : "");
    if (view.inside >= 0 && *exports->user_base)
        environment_set(env, ORIGIN_DEFAULT, "PYTHONUSERBASE=%s", exports->user_base);
}

bool share_join(pid_t rank)
{
    static const char *const kinds[] = {"user", "mnt"};
    bool joined = true;
    for (size_t i = !geteuid(); i < COUNT(kinds) && joined; i++) {
        char *path = text_format("/proc/%d/ns/%s", rank, kinds[i]);
        int namespace = file_open(path, O_RDONLY | O_CLOEXEC);
        joined = setns(namespace, 0) == 0;
        file_close(&namespace);
        free(path);
    }
    return joined;
}
