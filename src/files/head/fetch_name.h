/* Which name a fetched file gets: what is at the name, by what the hosts sent. This does no I/O. */
#ifndef FILES_HEAD_FETCH_NAME_H
#define FILES_HEAD_FETCH_NAME_H

#include <stdbool.h>

enum at_name {
    AT_NOTHING,
    AT_INPUT,  /* the source of the staged file, as the ranks got it or as this job has replaced it */
    AT_OWN,    /* a file that an earlier set of this job put there */
    AT_EQUAL,  /* some other file with the bytes of the result; or a directory, if that is one too */
    AT_EDITED, /* the source of the staged file, which has changed since the ranks got it */
    AT_UNSEEN, /* anything else */
    AT_KINDS
};

enum sent {
    SENT_REMOVAL,
    SENT_ONE,     /* from one host, or the same from several */
    SENT_SEVERAL, /* hosts wrote different bytes */
    SENT_KINDS
};

struct naming {
    enum { OLD_STAYS, OLD_GOES, OLD_SET_ASIDE } old; /* set aside, it becomes NAME.~N~ */
    bool beside;                                     /* a result becomes NAME.HOST */
};

struct naming fetch_name(enum at_name at_name, enum sent sent);

#endif
