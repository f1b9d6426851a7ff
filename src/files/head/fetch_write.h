/* The task that writes the results of --fetch. At end of file it removes what is not whole, and exits. */
#ifndef FILES_HEAD_FETCH_WRITE_H
#define FILES_HEAD_FETCH_WRITE_H

/* It reads the nodes' FETCH_PIECE and FETCH_END, and answers with MSG_HELPER for that node and these tags. */
enum storer_news {
    STORER_TOOK,    /* the last answer to each frame; u32: the size of the piece, or 0 */
    STORER_STORED,  /* after FETCH_END */
    STORER_FAILED,  /* a string: why the node's results are not all stored */
    STORER_DIFFERS, /* a string: a path under which hosts wrote different bytes */
};

void fetch_write_main(void *context);

#endif
