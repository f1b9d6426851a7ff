/*
 * A fast digest that tells accidents apart. It is no defence against chosen input.
 * How the bytes are split among calls does not matter. A zeroed digest is empty.
 */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DIGEST_LANES = 4, DIGEST_BLOCK = 8 * DIGEST_LANES };

struct digest {
    uint64_t lanes[DIGEST_LANES], size;
    char rest[DIGEST_BLOCK]; /* the bytes of an unfinished block */
};

/* Either half will do where 64 bits are enough. */
struct digest_value {
    uint64_t low, high;
};

void digest_add(struct digest *digest, const void *bytes, size_t size);
/* Adds zeros, as a hole stands for, until so many bytes have been added in all. */
void digest_pad(struct digest *digest, uint64_t size);
/* Adds all that a regular file holds. False with errno. */
bool digest_add_file(struct digest *digest, const char *path);
struct digest_value digest_end(struct digest digest);

#endif
