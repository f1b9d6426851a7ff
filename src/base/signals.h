/* Signals by name. Nodes may number them differently, so names are what travels. */
#ifndef BASE_SIGNALS_H
#define BASE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* glibc's SIGRTMIN. musl's is one higher, but the ranks and the user's shell count from here. */
enum { FIRST_REALTIME = 34 };

/* "TERM", "RTMIN+1", or the number in decimal. Borrowed until the next call. */
const char *signal_name(int number);
/* Takes a name, with or without SIG and in any case, or a number. Returns 0 if it is no signal. */
int signal_number(const char *name);
void signal_add_unless_ignored(sigset_t *set, int number);
/* HUP, INT, QUIT and TERM. */
bool signal_asks_to_end(int number);
/* Has the kernel send this process the signal at that interval, for good. Returns false if it cannot. */
bool signal_every(int number, uint32_t milliseconds);

#endif
