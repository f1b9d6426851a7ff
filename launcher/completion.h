/* Shell completion scripts, written from the table of options so that they cannot drift from it. */
#ifndef LAUNCHER_COMPLETION_H
#define LAUNCHER_COMPLETION_H

#include "base/buffer.h"

enum completion_shell { COMPLETION_BASH, COMPLETION_ZSH, COMPLETION_FISH };

void completion_write(struct buffer *out, enum completion_shell shell);

#endif
