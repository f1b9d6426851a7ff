/* Points a rank's variables at what --ship has sent. */
#ifndef FILES_NODE_SHIPPED_VARIABLES_H
#define FILES_NODE_SHIPPED_VARIABLES_H

#include "common/environ.h"
#include "mpilite.h"

void shipped_set_variables(const struct ship_notes *notes, struct environment *env);

#endif
