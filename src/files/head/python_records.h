/* The records that installers leave beside Python's packages, as NAME.dist-info and NAME.egg-info. */
#ifndef FILES_HEAD_PYTHON_RECORDS_H
#define FILES_HEAD_PYTHON_RECORDS_H

#include "base/text.h"

struct python_record {
    char *path;
    char *name;             /* in lower case, with _ for each - and . */
    struct strings modules; /* its top-level ones */
};

struct python_records {
    struct python_record *items;
    size_t count;
};

/* Adds those of one directory, which holds these names. */
void python_records_read(struct python_records *records, const char *directory, const struct strings *names);
void python_records_free(struct python_records *records);
/* The names of the records that this one requires. Those of its optional extras are left out. */
struct strings python_record_needs(const struct python_record *record);

#endif
