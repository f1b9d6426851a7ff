/* The task that reads the files of --stage and --ship, and makes the pieces of files/wire/stage.h. */
#ifndef FILES_HEAD_STAGE_READ_H
#define FILES_HEAD_STAGE_READ_H

/* The tags of its MSG_HELPER frames. */
enum reading_message {
    /* From the helper. */
    READING_PIECE,  /* u32 KiB that are done with it, u32 KiB that there are to do, and the piece */
    READING_ASKS,   /* for the nodes' answers to all pieces so far */
    READING_FAILED, /* a string: why */
    READING_WARNS,  /* a string */
    /* To the helper. */
    READING_WANTED,   /* node: who wants an offer; u32: its number */
    READING_ANSWERED, /* no more of those follow */
};

/* The context points to the number of the node that gets the files, or to ALL_NODES. */
void stage_read_main(void *node);

#endif
