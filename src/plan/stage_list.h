/* What --stage copies. The front lists it once, and each coordinator inherits the list. */
#ifndef PLAN_STAGE_LIST_H
#define PLAN_STAGE_LIST_H

#include "common/stage_wire.h"
#include "plan/plan.h"

struct staged_entry {
    enum stage_record kind;
    char *name;   /* in the staged directory */
    char *source; /* a file's path here, or a link's target */
    uint32_t mode;
};

struct stage_list {
    struct staged_entry *entries; /* in the order in which a node must make them */
    size_t count;
    uint64_t bytes;
};

/*
 * In the front: lists the files, and points each program that is among them at its copy. A program given
 * by a relative path is staged too. False after a message.
 */
bool stage_list_build(struct plan *plan);
const struct stage_list *stage_list(void);

#endif
