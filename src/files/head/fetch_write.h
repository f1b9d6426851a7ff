/* The helper that writes the results of --fetch. At end of file it removes what is not whole, and exits. */
#ifndef FILES_HEAD_FETCH_WRITE_H
#define FILES_HEAD_FETCH_WRITE_H

/* It reads the nodes' FETCH_PIECE and FETCH_END, and answers with MSG_HELPER for that node and these tags. */
enum writer_news {
    WRITER_WROTE,   /* the last answer to each frame; u32: the size of the piece, or 0 */
    WRITER_STORED,  /* after FETCH_END */
    WRITER_FAILED,  /* a string: why the node's results are not all stored */
    WRITER_DIFFERS, /* a string: a path under which hosts wrote different bytes */
};

void fetch_write_main(int fd, void *context);

#endif
