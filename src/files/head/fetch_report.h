/* What the user is told at the end of an attempt, about where its results are. */
#ifndef FILES_HEAD_FETCH_REPORT_H
#define FILES_HEAD_FETCH_REPORT_H

#include "files/head/fetch_plan.h"

void fetch_report_stored(uint64_t files);
void fetch_report_detour(enum detour detour, const char *path);
void fetch_report_apart(const char *folder);
/* Says it all. `left` is whether results stay on any node. */
void fetch_report_say(bool left);

#endif
