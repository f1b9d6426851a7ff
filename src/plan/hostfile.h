/*
 * The one parser for hostfiles and host lists, in all the peers' dialects.
 * Each function adds to a hostset and returns NULL, or a message to free that says where the mistake is.
 */
#ifndef PLAN_HOSTFILE_H
#define PLAN_HOSTFILE_H

#include "plan/hostset.h"

char *hostfile_read(struct hostset *hostset, const char *path);
/* `text` is decoded already, and is cut up in place. */
char *hostfile_parse(struct hostset *hostset, const char *path, char *text);
/* Entries joined by commas. `origin` is the option or variable that gave them. */
char *hostfile_parse_list(struct hostset *hostset, const char *origin, const char *list);

#endif
