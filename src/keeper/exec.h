/* In the keeper: finding a program and its directory, and starting one rank of it. */
#ifndef KEEPER_EXEC_H
#define KEEPER_EXEC_H

#include <sys/types.h>

#include "base/libraries.h"
#include "common/launch.h"

/* Once, before the others: takes the job's umask and limits. */
void exec_prepare(const struct job *job);
/* Takes the app and its variables, and moves to its directory. */
void exec_choose(struct app app, struct environment env);
/* The chosen app, or NULL if it cannot start. Its variables may still be added to. */
const struct app *exec_app(void);
struct environment *exec_environment(void);
/* Its program. Borrowed. */
const char *exec_path(void);
/* The libraries that may lead to an MPI library, of that program or of one that it starts. Handed over. */
struct libraries exec_libraries(const char *path);
/*
 * Returns the pid, with `lifeline` armed to kill the rank's process group when this process dies.
 * Or -1 with `failure`, whose text is borrowed until the next call.
 */
pid_t exec_rank(const struct launch *launch, int lifeline[2], struct rank_exit *failure);
/* Where the loader of the chosen program looks first, or NULL. Borrowed. */
const char *exec_library_path(void);
/* NULL, or a warning to free if the chosen program is not the file that the head has. */
char *exec_compare_with_head(void);

#endif
