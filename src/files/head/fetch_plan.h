/*
 * Takes a complete set into the ledger, and plans the moves that give each of its files a name, by the table
 * of files/head/fetch_name.h. It reads the destination, and changes nothing there but to make the hosts'
 * folders.
 */
#ifndef FILES_HEAD_FETCH_PLAN_H
#define FILES_HEAD_FETCH_PLAN_H

#include "files/head/fetch_store.h"

/* What the user is told of: an old file became NAME.~N~, or for two reasons a result became NAME.HOST. */
enum detour { DETOUR_SET_ASIDE, DETOUR_EDITED, DETOUR_DIFFERS, DETOURS };

/*
 * Takes the files of the nodes that are whole. `tell` gets each name that has newly gone to NAME.HOST.
 * Returns NULL, or a message to free.
 */
char *fetch_plan(struct fetch_store *store, struct ledger *ledger, const struct world *world,
                 struct buffer *moves, void (*tell)(enum detour detour, const char *path));
/* Once the moves are made: notes the stamps of the files in their places. */
void fetch_plan_note_stamps(const struct fetch_store *store, struct ledger *ledger);

#endif
