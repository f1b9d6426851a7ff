#include "base/digest.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/mem.h"

enum { WORD = 8 };

/* Each step can be undone, so no difference between two inputs is ever shifted out. */
static void mix(struct digest *digest, const char *bytes, size_t words)
{
    uint64_t low = digest->low, high = digest->high;
    for (uint64_t word; words--; bytes += WORD) {
        __builtin_memcpy(&word, bytes, WORD);
        low = (low ^ le64toh(word)) * 0x9e3779b97f4a7c15U + 1;
        low ^= low >> 29;
        high = (high + low) * 0xd1b54a32d192ed03U;
        high ^= high >> 32;
    }
    digest->low = low;
    digest->high = high;
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    for (const char *at = bytes, *end = at + size; at < end;) {
        size_t held = digest->size % WORD, left = (size_t)(end - at), step = left - left % WORD;
        if (held || !step) {
            step = LESSER(left, WORD - held);
            memcpy(digest->rest + held, at, step);
            mix(digest, digest->rest, (held + step) / WORD);
        } else {
            mix(digest, at, step / WORD);
        }
        digest->size += step;
        at += step;
    }
}

void digest_pad(struct digest *digest, uint64_t size)
{
    static const char zeros[512];
    while (digest->size < size)
        digest_add(digest, zeros, (size_t)LESSER(size - digest->size, sizeof zeros));
}

bool digest_add_file(struct digest *digest, const char *path)
{
    char bytes[64 << 10];
    WAITING_FOR(path);
    int fd = file_open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = -1;
    while (fd >= 0 && (got = file_read_some(fd, path, bytes, sizeof bytes)) > 0)
        digest_add(digest, bytes, (size_t)got);
    file_close(&fd);
    return got == 0;
}

struct digest digest_end(struct digest digest)
{
    uint64_t tail[] = {htole64(digest.size), htole64(digest.high), 0};
    digest_add(&digest, tail, sizeof tail);
    return digest;
}
