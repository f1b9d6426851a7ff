/* Tells the user when one of the front's helpers hangs in a file system. */
#ifndef FRONT_STUCK_H
#define FRONT_STUCK_H

#include "base/helper.h"

/* Warns once if the helper waits long for one path. The helper must last as long as the process. */
void stuck_watch(const struct helper *helper);
/* Stops the helper, and names the path if it was waiting for one. */
void stuck_stop(struct helper *helper);

#endif
