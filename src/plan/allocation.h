/* The hosts and slots of a Slurm, PBS, LSF or SGE allocation, from the environment. */
#ifndef PLAN_ALLOCATION_H
#define PLAN_ALLOCATION_H

#include "plan/hostset.h"

/* The variable that lists the allocation's hosts, or NULL outside one. */
const char *allocation_variable(void);
bool allocation_is_slurm(void);
/* Adds the allocation, if there is one. Returns NULL, or a message to free that names the variable. */
char *allocation_read(struct hostset *hostset);

#endif
