/* --events: JSON lines as things happen. docs/control.md describes them; fields are only ever added. */
#ifndef COORDINATOR_EVENT_LOG_H
#define COORDINATOR_EVENT_LOG_H

#include "coordinator/records.h"

void event_log_start(const struct records *records);
void event_log_rank(const struct records *records, uint32_t proc);
void event_log_exit(const struct records *records, uint32_t proc, const struct rank_exit *exit);
void event_log_lost(const struct records *records, uint32_t node, const char *reason);
/* One with nothing more to say: "suspend", "resume". */
void event_log_plain(const char *name);
void event_log_restart(uint32_t attempt, int status);
bool event_log_written(void);

#endif
