/* Allocation that cannot fail: every size is bounded by a limit first, so running out ends the process. */
#ifndef BASE_MEM_H
#define BASE_MEM_H

#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
/* For a variable that two threads use. The gcc of CentOS 7 has no _Atomic. */
#define ATOMIC_GET(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define ATOMIC_SET(variable, value) __atomic_store_n(&(variable), (value), __ATOMIC_SEQ_CST)
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Zeroed. */
void *mem_new(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* A copy with a NUL after it. */
void *mem_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));
/* Makes room for element `count`, zeroed, in an array that only this function has sized. */
void *mem_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Appends a zeroed element and yields its address. */
#define APPEND(array, count)                                                                                 \
    ((array) = mem_grow((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])

#endif
