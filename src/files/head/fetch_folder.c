#include "files/head/fetch_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

char *fetch_folder_of(const char *pattern, const char *host)
{
    struct buffer folder = {0};
    for (const char *at = pattern; *at; at++) {
        bool is_host = text_starts(at, "%h");
        put_raw(&folder, is_host ? host : at, is_host ? strlen(host) : 1);
        at += is_host || text_starts(at, "%%");
    }
    return buffer_take(&folder);
}

int fetch_folder_open(const char *folder, const struct job *job)
{
    int error = 0;
    for (size_t size = 1; size <= strlen(folder); size++) {
        if (folder[size] && folder[size] != '/')
            continue;
        char *above = mem_copy(folder, size);
        if (file_mkdir(above, 0777 & ~job->umask) < 0 && errno != EEXIST && !error)
            error = errno;
        free(above);
    }
    int fd = file_open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && error)
        errno = error;
    return fd;
}

bool fetch_folder_try(const char *folder, const struct job *job)
{
    WAITING_FOR(folder);
    char *name = text_format(PARTIAL_NAME, job->id, HEAD);
    int directory = fetch_folder_open(folder, job);
    int file = directory < 0 ? -1 : openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool made = file >= 0;
    file_close(&file);
    made = made && unlinkat(directory, name, 0) == 0;
    file_close(&directory);
    free(name);
    return made;
}
