/*
 * Linux's numbers that the headers of older distributions lack. A binary that is built there may run on a
 * newer kernel, and each caller does without its call where the kernel answers ENOSYS.
 */
#ifndef BASE_LINUX_H
#define BASE_LINUX_H

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

/* Calls that were added in Linux 5.1 or later have one number on all CPU types. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/* The number of getrandom differs by CPU type, so one that no kernel has stands in for it. */
#ifndef SYS_getrandom
#define SYS_getrandom (-1)
#endif
#ifndef GRND_NONBLOCK
#define GRND_NONBLOCK 1
#endif

#ifndef SYS_renameat2
#define SYS_renameat2 (-1)
#endif
#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#endif
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

#ifndef EM_RISCV
#define EM_RISCV 243
#endif

#endif
