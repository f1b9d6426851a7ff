/* In the keeper: writing --stage's files into a private directory. */
#ifndef KEEPER_STAGE_H
#define KEEPER_STAGE_H

#include "base/buffer.h"

bool stage_has_begun(void);
/* Takes the scratch directory, or "" if there is none. This and the next return NULL, or a message to free.
 */
char *stage_begin(const char *scratch);
/* Takes the body of MSG_STAGE. After a failure it does nothing. */
char *stage_write(struct reader *records);
/* Makes an app's directory an absolute path. */
void stage_resolve(char **directory);
/* Closes a file whose transfer was cut short. */
void stage_end(void);

#endif
