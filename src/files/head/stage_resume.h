/* What an attempt begins with: the staged files, as the job's last complete set left them. */
#ifndef FILES_HEAD_STAGE_RESUME_H
#define FILES_HEAD_STAGE_RESUME_H

#include "files/head/ledger.h"
#include "files/head/stage_list.h"

/* In the helper that reads the files. The list lasts as long as that. */
struct stage_list stage_resume(const struct stage_list *inputs, void (*warn)(const char *text));
/* Whether a later attempt must know of the entry: it is a result, or an input that the ranks have removed. */
bool stage_resume_needs(const struct ledger_entry *entry);

#endif
