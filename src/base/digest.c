#include "base/digest.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/mem.h"

/* A step can be undone, so no difference between two inputs is ever shifted out. */
static uint64_t step(uint64_t state, uint64_t word)
{
    state += word * 0x9e3779b97f4a7c15U + 1;
    return (state << 29 | state >> 35) * 0xd1b54a32d192ed03U;
}

static uint64_t word_at(const char *block, size_t lane)
{
    uint64_t word;
    __builtin_memcpy(&word, block + lane * sizeof word, sizeof word);
    return le64toh(word);
}

/* The lanes do not depend on each other, so the CPU works on all of them at once. */
__attribute__((flatten)) static void mix(uint64_t *lanes, const char *bytes, size_t blocks)
{
    uint64_t a = lanes[0], b = lanes[1], c = lanes[2], d = lanes[3];
    for (; blocks--; bytes += DIGEST_BLOCK) {
        a = step(a, word_at(bytes, 0));
        b = step(b, word_at(bytes, 1));
        c = step(c, word_at(bytes, 2));
        d = step(d, word_at(bytes, 3));
    }
    memcpy(lanes, (uint64_t[]){a, b, c, d}, DIGEST_BLOCK);
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    for (const char *at = bytes, *end = at + size; at < end;) {
        size_t held = digest->size % DIGEST_BLOCK, left = (size_t)(end - at),
               taken = left - left % DIGEST_BLOCK;
        if (held || !taken) {
            taken = LESSER(left, DIGEST_BLOCK - held);
            memcpy(digest->rest + held, at, taken);
            mix(digest->lanes, digest->rest, (held + taken) / DIGEST_BLOCK);
        } else {
            mix(digest->lanes, at, taken / DIGEST_BLOCK);
        }
        digest->size += taken;
        at += taken;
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

struct digest_value digest_end(struct digest digest)
{
    struct digest_value value = {digest.size, 0};
    digest_pad(&digest, digest.size + DIGEST_BLOCK - digest.size % DIGEST_BLOCK);
    /* The second round spreads each lane over all the bits of both halves. */
    for (size_t i = 0; i < (size_t)2 * DIGEST_LANES; i++) {
        value.low = step(value.low, digest.lanes[i % DIGEST_LANES]);
        value.high = step(value.high, value.low >> 32 | value.low << 32);
    }
    return value;
}
