/* What libraries open while they run, and no ELF file tells: plug-ins, settings and help files. */
#ifndef FILES_HEAD_SHIP_EXTRAS_H
#define FILES_HEAD_SHIP_EXTRAS_H

#include "base/text.h"

/*
 * Ships those of the library `name`, whose real file lies in `directory` and which belongs to the tree at
 * `root`, "" or a sysroot. Adds the paths of what it may load to `plugins`, and to `variables` a NAME=PATH
 * for each variable that must lead it to the copies.
 */
void ship_extras(const char *name, const char *directory, const char *root, struct strings *plugins,
                 struct strings *variables);

#endif
