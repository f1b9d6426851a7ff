/*
 * A fast 128-bit digest that tells accidents apart. It is no defence against chosen input.
 * How the bytes are split among calls does not matter. A zeroed digest is empty.
 */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint64_t low, high, size;
    char rest[8]; /* the bytes of an unfinished word */
};

void digest_add(struct digest *digest, const void *bytes, size_t size);
/* Adds zeros, as a hole stands for, until so many bytes have been added in all. */
void digest_pad(struct digest *digest, uint64_t size);
/* Adds all that a regular file holds. False with errno. */
bool digest_add_file(struct digest *digest, const char *path);
/* The result is in `low` and `high`. */
struct digest digest_end(struct digest digest);

#endif
