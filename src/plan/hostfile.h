/*
 * The one parser for hostfiles and host lists, in all the peers' dialects.
 * Each function adds to a roster and returns NULL, or a message to free that says where the mistake is.
 */
#ifndef PLAN_HOSTFILE_H
#define PLAN_HOSTFILE_H

#include "plan/hostset.h"

char *hostfile_read(struct roster *roster, const char *path);
/* `text` is decoded already, and is cut up in place. */
char *hostfile_parse(struct roster *roster, const char *path, char *text);
/* Entries joined by commas. `origin` is the option or variable that gave them. */
char *hostfile_parse_list(struct roster *roster, const char *origin, const char *list);

#endif
