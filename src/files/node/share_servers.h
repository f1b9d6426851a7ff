/* The parts of files/node.h for --share. */
#ifndef FILES_NODE_SHARE_SERVERS_H
#define FILES_NODE_SHARE_SERVERS_H

#include "files/node.h"

/* While the head does not answer, a server looks so often for ranks that have been killed. Milliseconds. */
enum { SHARE_SILENCE = 500 };

void software_server_run(const struct job *job, int fuse);
/* The names in /etc for which ranks get the node's file, or none. */
struct strings share_view_own_files(void);

#endif
