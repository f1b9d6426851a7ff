/* Reads a stdin that is a file on a file server, through a helper. */
#ifndef FRONT_STDIN_READER_H
#define FRONT_STDIN_READER_H

#include "base/buffer.h"

/* Takes over descriptor 0. `take` gets each piece; an empty one is the end, with an errno or 0. False with
 * errno. */
bool stdin_reader_start(void (*take)(struct reader piece, int error));
/* Asks for the next piece, unless one is on its way. */
void stdin_reader_ask(void);
/* The next piece will be the first again. */
void stdin_reader_rewind(void);
void stdin_reader_stop(void);

#endif
