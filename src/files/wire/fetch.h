/*
 * The messages of --fetch. They run between a node's keeper and the coordinator, always on the remote shell.
 *
 * The keeper sends FETCH_HELD before its first rank starts, and FETCH_FOUND once the last has ended. If it
 * has found anything, pieces and FETCH_END follow. It removes its copy only after FETCH_STORED.
 */
#ifndef FILES_WIRE_FETCH_H
#define FILES_WIRE_FETCH_H

/* The tag of MSG_FETCH. Without --fetch only FETCH_FOUND is sent, for the warning. */
enum fetch_report {
    FETCH_HELD,  /* a string: the staged directory, which stays from now on unless its results are stored */
    FETCH_FOUND, /* u8: whether there is anything, if only a directory; u32 files and links; u64 bytes */
    FETCH_PIECE, /* whole records */
    FETCH_END,   /* a string: why not all could be sent, or "" */
};

/* The first byte of MSG_FETCH_REPLY. */
enum fetch_reply {
    FETCH_WRITTEN, /* u32: the size of a piece; u32: how many bytes the node may have under way at most */
    FETCH_STORED,  /* all is in DIR */
    FETCH_KEEP,    /* send no more, and leave the results where they are. It may come at any time */
};

/* A record is a u8 kind and what the kind names. A name is one part of a path, in the current directory. */
enum fetch_record {
    FETCH_ENTER, /* a name, u16 mode: a directory, which becomes the current one */
    FETCH_LEAVE,
    FETCH_LINK, /* a name, the target */
    FETCH_FILE, /* a name, u16 mode, u64 size when it was found */
    FETCH_DATA, /* bytes of that file */
    FETCH_CLOSE,
};

#endif
