/* Turns the command line and the environment into a plan. */
#ifndef CLI_PARSE_H
#define CLI_PARSE_H

#include "plan/plan.h"

/*
 * Reads the words and the environment. Prints warnings, and answers --help and --version itself. On a usage
 * error it prints one message and returns false. Call plan_free either way.
 *
 * `options_known`, which may be NULL, is shown the plan so far before any file that may hang is read.
 */
bool parse_command_line(struct plan *plan, int argc, char **argv, void (*options_known)(const struct plan *));

#endif
