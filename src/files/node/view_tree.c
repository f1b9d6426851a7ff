#include "files/node/view_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    char *root;
    struct strings own;    /* directories in memory, in which names can be made; with the root before each */
    struct strings closed; /* those of them that are mounts, and are made read-only at the end */
} tree;

/* An empty directory or file, as the source is one. */
static bool make_stand_in(const char *path, bool is_directory)
{
    int fd = is_directory ? -1 : file_create(path, O_WRONLY | O_EXCL | O_CLOEXEC, 0600);
    bool made = is_directory ? file_mkdir(path, 0755) == 0 : fd >= 0;
    file_close(&fd);
    return made;
}

static bool bind_mount(const char *source, const char *path)
{
    WAITING_FOR(path + strlen(tree.root));
    return mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

/* What cannot be bound, as a file that has just gone, is left out. */
static void copy_name(int old, const struct dirent *entry, const char *directory)
{
    char target[PATH_MAX] = "", *path = text_format("%s/%s", directory, entry->d_name);
    char *source = text_format("/proc/self/fd/%d/%s", old, entry->d_name);
    struct stat status = {.st_mode = DTTOIF(entry->d_type)};
    if (entry->d_type == DT_UNKNOWN)
        file_lstat(source, &status);
    if (S_ISLNK(status.st_mode) && file_readlink(source, target, sizeof target - 1) > 0)
        file_symlink(target, path);
    else if (!S_ISLNK(status.st_mode) && make_stand_in(path, S_ISDIR(status.st_mode)))
        bind_mount(source, path);
    free(source);
    free(path);
}

/*
 * Covers `directory` with one in memory, which holds what `old` does. A file that ranks made there would be
 * lost at the end, so that is allowed only in a directory such as /tmp.
 */
static bool replace(const char *directory, const char *old)
{
    struct stat status;
    DIR *stream = file_opendir(old);
    bool temporary = file_stat(old, &status) == 0 && status.st_mode & S_ISVTX;
    bool mounted = mount("mpilite", directory, "tmpfs", MS_NOSUID, temporary ? "mode=1777" : "mode=755") == 0;
    int error = errno;
    for (const struct dirent *entry; mounted && stream && (entry = readdir(stream));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            copy_name(dirfd(stream), entry, directory);
    if (stream)
        closedir(stream);
    strings_add(&tree.own, directory);
    if (!temporary)
        strings_add(&tree.closed, directory);
    errno = error;
    return mounted;
}

bool view_tree_begin(const char *root)
{
    tree.root = text_copy(root);
    return replace(root, "/");
}

/* Makes room for a new name at `path`. */
static bool clear(const char *path)
{
    char *above = mem_copy(path, (size_t)(text_base_name(path) - 1 - path));
    bool own = strings_have(&tree.own, above) || replace(above, above);
    free(above);
    while (own && umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
    return own && (file_unlink(path) == 0 || errno == ENOENT || file_rmdir(path) == 0);
}

/* Makes sure that there is a real directory or a regular file. */
static bool provide(const char *path, bool is_directory)
{
    struct stat status;
    if (file_lstat(path, &status) == 0 && (is_directory ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
        return true;
    bool made = clear(path) && make_stand_in(path, is_directory);
    if (made && is_directory)
        strings_add(&tree.own, path);
    return made;
}

/* The path in the tree, once the directories above it are there; or NULL. Handed over. */
static char *provide_above(const char *path)
{
    char *full = text_format("%s%s", tree.root, path);
    for (char *slash = full + strlen(tree.root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (!provide(full, true)) {
            free(full);
            return NULL;
        }
    }
    return full;
}

bool view_tree_bind(const char *source, const char *path)
{
    struct stat status;
    char *full = file_stat(source, &status) == 0 ? provide_above(path) : NULL;
    bool bound = full && provide(full, S_ISDIR(status.st_mode)) && bind_mount(source, full);
    free(full);
    return bound;
}

bool view_tree_link(const char *target, const char *path)
{
    char old[PATH_MAX] = "", *full = provide_above(path);
    bool made = full && ((file_readlink(full, old, sizeof old - 1) > 0 && text_equal(old, target)) ||
                         (clear(full) && file_symlink(target, full) == 0));
    free(full);
    return made;
}

/* The root of an initramfs cannot be pivoted away. */
bool view_tree_enter(void)
{
    for (uint32_t i = 0; i < tree.closed.count; i++)
        if (mount(NULL, tree.closed.items[i], NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID, NULL) < 0)
            return false;
    if (file_chdir(tree.root) < 0)
        return false;
    if (syscall(SYS_pivot_root, ".", ".") == 0)
        return umount2(".", MNT_DETACH) == 0;
    return mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0;
}
