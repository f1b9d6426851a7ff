/* In the keeper: writing --stage's files into a private directory. */
#ifndef KEEPER_STAGE_H
#define KEEPER_STAGE_H

#include "transport.h"

bool stage_has_begun(void);
/* Takes the scratch directory, or "" if there is none. This and the next return NULL, or a message to free.
 */
char *stage_begin(const char *scratch);
/* Takes the body of MSG_STAGE. After a failure it does nothing. */
char *stage_write(struct reader *records);
/* Takes the keeper's link, and the scratch directory or "" if there is none. */
void stage_open(const struct job *job, uint32_t node, struct link *link, const char *scratch);
/* Takes MSG_STAGE, and acknowledges it once it is written. A failure is reported as MSG_LOST. */
void stage_receive(const struct frame *frame);
/* Makes an app's directory an absolute path. */
void stage_resolve(char **directory);
/* Closes a file whose transfer was cut short. */
void stage_end(void);

#endif
