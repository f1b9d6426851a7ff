/*
 * How the head tells a keeper to run a shipped program: by notes among the app's variables, which spawned
 * programs inherit with the rest. No rank sees them.
 *
 * A note is SHIP_NOTE NAME=PATHS, where PATHS are paths of the head, joined by ':'. The keeper makes each the
 * path of its shipped copy. A NAME that starts with a dash is an option of the loader, and the empty NAME is
 * the sysroot. Any other is a variable to set.
 */
#ifndef FILES_WIRE_SHIP_H
#define FILES_WIRE_SHIP_H

#define SHIP_NOTE "mpilite-ship:"
/* This one is always the loader's first option. */
#define SHIP_LIBRARY_PATH "--library-path"
/* How the path of the directory SHIPPED_ROOT ends. */
#define SHIPPED_PATH_END "-stage/root"
/* In the name of a spawned program, this stands for the staged directory of whichever node runs it. */
#define SHIP_STAGED "/<staged>"

#endif
