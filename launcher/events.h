/* --events: JSON lines as things happen. docs/control.md describes them; fields are only ever added. */
#ifndef LAUNCHER_EVENTS_H
#define LAUNCHER_EVENTS_H

#include "launcher/census.h"

/* In the front: opens the file, emptied. -1 after a message. */
int events_create(const char *path);
void events_open(const struct attempt *attempt);
void events_start(const struct census *census);
void events_rank(const struct census *census, uint32_t proc);
void events_exit(const struct census *census, uint32_t proc, const struct fate *fate);
void events_lost(const struct census *census, uint32_t node, const char *reason);
/* One with nothing more to say: "suspend", "resume". */
void events_plain(const char *name);
void events_restart(uint32_t attempt, int status);
void events_end(int status);
bool events_written(void);

#endif
