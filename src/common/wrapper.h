/*
 * Looks through a shell script, `sh -c`, or a program such as `env` or `time`, for the
 * programs that it starts. Nothing is run, so a program that is named by a shell's variable is not found.
 */
#ifndef COMMON_WRAPPER_H
#define COMMON_WRAPPER_H

#include "base/text.h"

struct wrapped {
    char *path;
    struct strings argv;
};

struct wrapper {
    struct buffer text;     /* the command line, and the scripts without their comments */
    struct strings scripts; /* their paths */
    struct wrapped *programs;
    size_t count;
    /* What may change the programs' libraries or their settings unseen; or NULL. Borrowed. */
    const char *doubt;
};

/* For a program that is no wrapper, there is only the text of its command line. */
struct wrapper wrapper_read(const char *path, const struct strings *argv, const struct strings *env);
void wrapper_free(struct wrapper *wrapper);
/* By its name. */
bool wrapper_is_shell(const char *program);

#endif
