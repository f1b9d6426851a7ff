/* Which of several reasons for a job's end decides its status. */
#ifndef COORDINATOR_VERDICT_H
#define COORDINATOR_VERDICT_H

#include <stdbool.h>

enum verdict_source {
    FROM_NOTHING,
    FROM_LIBRARY_ABORT, /* an abort with a code above 255, as MPI libraries use when they find a peer gone */
    FROM_USER_ABORT,    /* any other MPI_Abort */
    FROM_RANK,          /* a rank failed by itself, or could not start */
    FROM_NODE,          /* a node was lost, or could not be given its files */
    FROM_STALL,         /* --stall-timeout */
    FROM_SIGNAL,        /* the user's signal or command, or --timeout */
    FROM_FETCH,         /* results stay on a node */
    FROM_SURVIVOR,      /* a process outlived SIGKILL */
    VERDICT_SOURCES
};

/* A zeroed verdict is success. */
struct verdict {
    enum verdict_source source;
    int status;
    int signal; /* by which the front should die, or 0 */
};

/* Whether a later reason replaces the verdict. `restart_due`: the job would otherwise start again. */
bool verdict_gives_way(const struct verdict *verdict, enum verdict_source later, bool restart_due);
/* False if a job with the earlier verdict is past that reason. The simulator holds the table to this. */
bool verdict_may_follow(enum verdict_source earlier, enum verdict_source later);

#endif
