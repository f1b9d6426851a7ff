#include "base/mem.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("mpilite: out of memory\n", stderr);
        _exit(125);
    }
    return memory;
}

void *mem_new(size_t count, size_t size)
{
    return checked(calloc(GREATER(count, 1), size));
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return checked(count > SIZE_MAX / size ? NULL : realloc(old, GREATER(count * size, 1)));
}

void *mem_copy(const void *bytes, size_t size)
{
    char *copy = mem_resize(NULL, size + 1, 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

void *mem_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so nobody has to store it. */
    if ((count & (count - 1)) == 0)
        array = mem_resize(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}
