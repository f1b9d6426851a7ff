/* The parts of files_list_exports. Paths are offered one by one, and those that another does not cover are
 * kept. */
#ifndef FILES_HEAD_SHARE_EXPORTS_H
#define FILES_HEAD_SHARE_EXPORTS_H

#include "plan/plan.h"

/* share_exports.c */

/* Offers the links on the way, and hands over the real path; or NULL with errno. */
char *share_follow(const char *path);
/* A path that does not exist is passed over. */
void share_offer(enum export_kind kind, const char *path);
/* Whether a real path lies in a writable directory that the user has named, other than the home or one above
 * that. */
bool share_lies_in_writable(const char *path);

/* share_installations.c */

/* `home` is a real path, or "". */
void share_find_software(const struct plan *plan, const char *home);
/* Whether it is a venv or a conda environment. */
bool share_is_environment(const char *directory);

#endif
