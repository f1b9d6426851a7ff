/* --events: a JSON line for each EFFECT_LOG. docs/control.md describes them; members are only ever added. */
#ifndef COORDINATOR_EVENT_LOG_H
#define COORDINATOR_EVENT_LOG_H

#include "coordinator/machine.h"

void event_log_write(const struct records *records, const struct effect *effect);

#endif
