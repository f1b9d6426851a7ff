/*
 * I/O on the descriptors that the front shares with the user. Their flags are not ours to change, and
 * even a ready one may block, so a timer interrupts each call after a moment.
 */
#ifndef FRONT_TIMED_IO_H
#define FRONT_TIMED_IO_H

#include <sys/types.h>

/* As read and write; one that was interrupted before it moved a byte fails with EAGAIN. */
ssize_t timed_read(int fd, void *bytes, size_t size);
ssize_t timed_write(int fd, const void *bytes, size_t size);

#endif
