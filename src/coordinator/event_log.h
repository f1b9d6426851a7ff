/* --events: JSON lines as things happen. docs/control.md describes them; fields are only ever added. */
#ifndef COORDINATOR_EVENT_LOG_H
#define COORDINATOR_EVENT_LOG_H

#include "coordinator/records.h"

void events_start(const struct census *census);
void events_rank(const struct census *census, uint32_t proc);
void events_exit(const struct census *census, uint32_t proc, const struct fate *fate);
void events_lost(const struct census *census, uint32_t node, const char *reason);
/* One with nothing more to say: "suspend", "resume". */
void events_plain(const char *name);
void events_restart(uint32_t attempt, int status);
bool events_written(void);

#endif
