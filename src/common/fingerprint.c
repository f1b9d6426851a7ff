#include "common/fingerprint.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/elf.h"
#include "base/file.h"

/* A linker puts the build's id, which is a hash of all of it, into a program's first page. */
enum { PART = 256 << 10, BLOCK = 16 << 10 };

char *fingerprint_of(const char *path)
{
    WAITING_FOR(path);
    struct stat status;
    struct digest digest = {0};
    struct elf elf = {0};
    char bytes[BLOCK];
    bool good = file_stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = good ? file_open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    for (off_t at = 0; good && at < status.st_size; at += BLOCK) {
        at = at == PART ? GREATER(at, status.st_size - PART) : at;
        ssize_t got = pread(fd, bytes, sizeof bytes, at);
        good = got > 0;
        digest_add(&digest, bytes, good ? (size_t)got : 0);
    }
    unsigned cpu = good && elf_read(fd, &elf) ? 2U * elf.machine + elf.wide : 0;
    elf_free(&elf);
    file_close(&fd);
    return good ? text_format("%u:%lld:%016llx", cpu, (long long)status.st_size,
                              (unsigned long long)digest_end(digest).high)
                : text_copy("");
}

bool fingerprints_differ(const char *first, const char *second)
{
    bool same_cpu = strncmp(first, second, strcspn(first, ":") + 1) == 0;
    bool has_script = text_starts(first, "0:") || text_starts(second, "0:");
    return *first && *second && (same_cpu || has_script) && !text_equal(first, second);
}
