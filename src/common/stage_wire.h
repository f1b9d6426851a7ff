/*
 * MSG_STAGE carries a row of records, each a u8 kind, a path (but for STAGE_DATA), and what the kind names.
 * Directories come before what they hold.
 */
#ifndef COMMON_STAGE_WIRE_H
#define COMMON_STAGE_WIRE_H

/* How the path of every staged directory ends. */
#define STAGED_PATH_END "-stage/work"
/* The files of --ship lie at their own paths under this directory, which is named from the staged one. */
#define SHIPPED_ROOT "../root"

enum stage_record {
    STAGE_DIRECTORY,
    STAGE_LINK, /* the target */
    STAGE_FILE,
    STAGE_DATA, /* bytes, for the last file */
    STAGE_MODE, /* u32; it ends a file, and comes after all that a directory holds */
};

#endif
