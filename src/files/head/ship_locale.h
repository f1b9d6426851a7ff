/* Ships the locales that a job's variables choose. */
#ifndef FILES_HEAD_SHIP_LOCALE_H
#define FILES_HEAD_SHIP_LOCALE_H

#include "mpilite.h"

/* Each arrives as a directory in the shipped LOCALE_DIRECTORY, also one that the head has in its archive. */
void ship_locales(const struct app *app);

#endif
