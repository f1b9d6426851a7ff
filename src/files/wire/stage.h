/*
 * MSG_STAGE carries one piece: its audience, and a row of records. The audience is a u32 count and so many
 * ranges of nodes, each a u32 first and a u32 count; with none it is every node. A record is a u8 kind, a
 * name (but for STAGE_DATA), and what the kind lists. Directories come before what they hold.
 *
 * With a cache, a file is first offered. A node that lacks it answers the piece with a MSG_ROW whose proc is
 * the offer's number, and the contents then go to those nodes alone.
 */
#ifndef FILES_WIRE_STAGE_H
#define FILES_WIRE_STAGE_H

#include "files/wire/attributes.h"

/* The files of --ship lie at their own paths under this directory, which is named from the staged one. */
#define SHIPPED_ROOT "../root"

enum stage_record {
    STAGE_DIRECTORY,
    STAGE_LINK, /* the target, u64 time, u8: warn if the node lacks the target */
    STAGE_FILE,
    STAGE_DATA,    /* u64 offset, bytes: for the last file. What no such record covers is a hole */
    STAGE_END,     /* attributes; it ends a file, and comes after all that a directory holds */
    STAGE_OFFER,   /* an offer */
    STAGE_OFFERED, /* no more offers follow */
    STAGE_FILL,    /* the offer again; STAGE_DATA follows */
    STAGE_FILLED,  /* u8: whether the bytes are sure to be those that the key stands for */
};

enum { STAGE_KEY_SIZE = 32 };

struct stage_offer {
    uint32_t number;
    uint32_t offset; /* on the head only: where in its source the file begins */
    struct attributes attributes;
    char key[STAGE_KEY_SIZE + 1]; /* hexadecimal; other contents have another */
};

void put_stage_offer(struct buffer *buffer, const struct stage_offer *offer);
struct stage_offer get_stage_offer(struct reader *reader);
/* Consumes a piece's audience, and returns whether any of these nodes is in it. */
bool stage_is_for(struct reader *piece, uint32_t first, uint32_t count);

#endif
