/* --check and --clean: errands that start an agent on every host, but no rank. */
#ifndef LAUNCHER_SURVEY_H
#define LAUNCHER_SURVEY_H

#include "launcher/census.h"

/* Once every node has joined or failed to. It ends the job when it is done. */
void survey_begin(const struct census *census);
/* For the table of --check. */
void survey_note_failure(const struct census *census, uint32_t node, const char *problem);

#endif
