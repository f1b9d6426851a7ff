#include "files/head/fetch_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files/wire/fetch.h"

static char *expand(const char *at, const char *end, const struct job *job, const char *host)
{
    struct buffer text = {0};
    for (; at < end; at++) {
        if (*at != '%')
            put_raw(&text, at, 1);
        else
            put_text(&text, *++at == 'h' ? host : *at == 'j' ? job->id : "%");
    }
    return buffer_take(&text);
}

static const char *end_of_base(const char *pattern)
{
    const char *part = pattern;
    for (const char *at = pattern; *at; at += 1 + (*at == '%')) {
        if (text_starts(at, "%h"))
            return part;
        part = *at == '/' ? at + 1 : part;
    }
    return pattern + strlen(pattern);
}

char *fetch_folder_base(const char *pattern, const struct job *job)
{
    const char *end = end_of_base(pattern);
    while (end > pattern + 1 && end[-1] == '/')
        end--;
    return end == pattern ? text_copy(".") : expand(pattern, end, job, "");
}

char *fetch_folder_of(const char *pattern, const struct job *job, const char *host)
{
    return expand(end_of_base(pattern), pattern + strlen(pattern), job, host);
}

char *fetch_folder_join(const char *first, const char *second)
{
    if (!*second || !*first || text_equal(first, "."))
        return text_copy(*second ? second : first);
    return text_format("%s%s%s", first, first[strlen(first) - 1] == '/' ? "" : "/", second);
}

char *fetch_folder_vary(const char *path, const char *format, ...)
{
    char *suffix;
    FORMAT_INTO(suffix, format);
    const char *name = text_base_name(path);
    size_t kept = LESSER(strlen(name), NAME_MAX - LESSER(strlen(suffix), NAME_MAX));
    char *varied = text_format("%.*s%s", (int)((size_t)(name - path) + kept), path, suffix);
    free(suffix);
    return varied;
}

/* Some file servers cannot sync a directory, and one that may not be read cannot be opened for it. */
bool fetch_folder_sync_above(const char *path)
{
    char *above = text_sibling(path, ".");
    WAITING_FOR(path);
    int fd = file_open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = (fd >= 0 && fsync(fd) == 0) || errno == EINVAL || errno == EACCES;
    file_close(&fd);
    free(above);
    return synced;
}

bool fetch_folder_make(const char *folder, const struct job *job)
{
    int error = 0;
    for (size_t size = 1; size <= strlen(folder); size++) {
        if (folder[size] && folder[size] != '/')
            continue;
        char *above = mem_copy(folder, size);
        if (file_mkdir(above, 0777 & ~job->umask) == 0)
            fetch_folder_sync_above(above);
        else if (errno != EEXIST && !error)
            error = errno;
        free(above);
    }
    int fd = file_open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool made = fd >= 0;
    file_close(&fd);
    errno = !made && error ? error : errno;
    return made;
}

bool fetch_folder_try(const char *folder, const struct job *job)
{
    WAITING_FOR(folder);
    char *path = text_format("%s/" PRIVATE_PREFIX "%s.try", folder, job->id);
    bool good = fetch_folder_make(folder, job) && file_mkdir(path, 0700) == 0 && file_rmdir(path) == 0;
    free(path);
    return good;
}
