#include "files/head/fetch_merge.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/stage_list.h"

enum { BLOCK = 32 << 10 };

static struct reader key_of(const char *path)
{
    return reader_of(path, strlen(path));
}

static void add_writer(struct merge *merge, const char *path, uint32_t node)
{
    struct buffer writers = buffer_of(table_get(&merge->writers, key_of(path)));
    put_u32(&writers, node);
    table_set(&merge->writers, key_of(path), reader_of(writers.data, writers.size));
    buffer_free(&writers);
}

static int open_file(int directory, const char *name)
{
    return openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* Whether the partial file or link is the same as the one that has the name. If in doubt, it is not. */
static bool is_same(struct entry entry)
{
    char blocks[2][BLOCK];
    const char *name = text_base_name(entry.path);
    ssize_t got = readlinkat(entry.directory, name, blocks[0], BLOCK);
    if (got >= 0)
        return readlinkat(entry.directory, entry.partial, blocks[1], BLOCK) == got &&
               memcmp(blocks[0], blocks[1], (size_t)got) == 0;
    int old = open_file(entry.directory, name), new = open_file(entry.directory, entry.partial);
    bool same;
    do {
        got = file_read_some(old, entry.path, blocks[0], BLOCK);
        same =
            got >= 0 && read(new, blocks[1], BLOCK) == got && memcmp(blocks[0], blocks[1], (size_t)got) == 0;
    } while (same && got);
    file_close(&old);
    file_close(&new);
    return same;
}

/* Copies the file or link that has the name to the partial one. */
static bool copy(struct entry entry)
{
    char block[BLOCK];
    const char *name = text_base_name(entry.path);
    ssize_t got = readlinkat(entry.directory, name, block, BLOCK - 1);
    if (got >= 0) {
        block[got] = '\0';
        return symlinkat(block, entry.directory, entry.partial) == 0;
    }
    struct stat status;
    int from = open_file(entry.directory, name), to = -1;
    if (from >= 0 && fstat(from, &status) == 0)
        to = openat(entry.directory, entry.partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    status.st_mode & 0777);
    while (to >= 0 && (got = file_read_some(from, entry.path, block, BLOCK)) > 0 &&
           file_write(to, block, (size_t)got))
        continue;
    file_close(&from);
    return to >= 0 && close(to) == 0 && got == 0;
}

/* Renames `from` to NAME.HOST, or to NAME.HOST.2 and so on if that is a result too. */
static bool rename_for_host(struct merge *merge, struct entry entry, const char *from, uint32_t node)
{
    char *path = text_format("%s.%s", entry.path, merge->hosts[node].name);
    for (uint32_t number = 2; !table_get(&merge->writers, key_of(path)).bad; number++) {
        free(path);
        path = text_format("%s.%s.%u", entry.path, merge->hosts[node].name, number);
    }
    bool renamed = renameat(entry.directory, from, entry.directory, text_base_name(path)) == 0;
    if (renamed)
        add_writer(merge, path, node);
    free(path);
    return renamed;
}

/* Frees the name, by giving each host that shares it a file of its own. The partial name must be free. */
static bool split(struct merge *merge, struct entry entry)
{
    bool good = true;
    for (struct reader writers = table_get(&merge->writers, key_of(entry.path)); good && writers.size;) {
        uint32_t node = get_u32(&writers);
        good = writers.size ? copy(entry) && rename_for_host(merge, entry, entry.partial, node)
                            : rename_for_host(merge, entry, text_base_name(entry.path), node);
    }
    if (good)
        table_set(&merge->writers, key_of(entry.path), key_of(""));
    return good;
}

bool merge_make_way(struct merge *merge, struct entry entry)
{
    if (table_get(&merge->writers, key_of(entry.path)).size)
        merge->differs(entry.path);
    return split(merge, entry);
}

/* Links the file that is about to be replaced to a hidden name, if it is the one that was staged. */
static void save_input(struct merge *merge, struct entry entry)
{
    const char *name = text_base_name(entry.path);
    char *source = stage_list_source(entry.name_there);
    char *saved =
        text_format("%.*s%s.%u", (int)(name - entry.path), entry.path, entry.partial, merge->saved.count);
    struct stat old, staged;
    if (source && fstatat(entry.directory, name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        file_lstat(source, &staged) == 0 && old.st_dev == staged.st_dev && old.st_ino == staged.st_ino &&
        linkat(entry.directory, name, entry.directory, text_base_name(saved), 0) == 0) {
        strings_add(&merge->inputs, entry.path);
        strings_add(&merge->saved, saved);
    }
    free(saved);
    free(source);
}

bool merge_place(struct merge *merge, struct entry entry)
{
    const char *name = text_base_name(entry.path);
    struct reader writers = table_get(&merge->writers, key_of(entry.path));
    if (writers.bad)
        save_input(merge, entry);
    if (writers.bad || (writers.size && is_same(entry))) {
        bool placed = writers.bad ? renameat(entry.directory, entry.partial, entry.directory, name) == 0
                                  : unlinkat(entry.directory, entry.partial, 0) == 0;
        if (placed)
            add_writer(merge, entry.path, entry.node);
        return placed;
    }
    /* A name that is split is gone, and has been told of. If it is there, it is a file or a directory. */
    struct stat status;
    if (fstatat(entry.directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        merge->differs(entry.path);
    return rename_for_host(merge, entry, entry.partial, entry.node) && split(merge, entry);
}

void merge_end(struct merge *merge)
{
    for (uint32_t i = 0; i < merge->saved.count; i++) {
        /* This fails where a result has the name. */
        file_link(merge->saved.items[i], merge->inputs.items[i]);
        file_unlink(merge->saved.items[i]);
    }
    strings_free(&merge->inputs);
    strings_free(&merge->saved);
    table_free(&merge->writers);
}
