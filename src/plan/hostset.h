/* Hosts as one source lists them: each host once, and the lines that give them slots, in order. */
#ifndef PLAN_HOSTSET_H
#define PLAN_HOSTSET_H

#include "base/table.h"
#include "plan/plan.h"

#define NO_HOST NO_INDEX

struct line {
    uint32_t host, slots;
    bool counted; /* the slots were written, not assumed */
};

struct lines {
    struct line *items;
    uint32_t count;
};

/* A zeroed hostset is empty. */
struct hostset {
    struct plan_host *hosts;
    uint32_t host_count;
    struct lines lines;
    struct table index;      /* by name, user and port; and by name alone */
    struct table excluded;   /* the names after ^ */
    struct strings warnings; /* for whoever uses the hostset to show */
    uint32_t warned;         /* the kinds of warning among them, as bits */
};

void hostset_free(struct hostset *hostset);

/* The rule for host and user names, which keeps them from reading as options or shell syntax. */
bool hostset_is_name(const char *word);
/* IPv4, or IPv6 with perhaps a %zone. */
bool hostset_is_address(const char *word);

/* Finds or adds a host, without slots. It copies the strings. Returns NULL, or a message to free. */
char *hostset_enter(struct hostset *hostset, const struct host *host, uint32_t *index);
/* The same, and adds `line` for it. `max_slots` is 0 for no limit. */
char *hostset_add(struct hostset *hostset, const struct host *host, struct line line, uint32_t max_slots);
/* The same for each line of `more`, whose exclusions and warnings come along. */
char *hostset_join(struct hostset *hostset, const struct hostset *more);
/* That very host, or else the first of its name, or else NO_HOST. */
uint32_t hostset_find(const struct hostset *hostset, const struct host *host);

/* These two look only at the name, not at the user or the port. */
void hostset_exclude(struct hostset *hostset, const struct host *host);
bool hostset_excludes(const struct hostset *hostset, const struct host *host);

/* How ranks are dealt out: as the lines say, or each host in turn gets one, one for each object, or all its
 * own. */
enum deal { DEAL_LINES, DEAL_ONE, DEAL_OBJECTS, DEAL_ALL };

/* What placement walks. Lines name hosts by their index in `plan->hosts`, and each has a slot or more. */
struct layout {
    struct hostset all; /* owns `plan->hosts`; its lines are the job's */
    struct lines *own;  /* for each program: its -host lists, or no lines */
    uint32_t own_count;
    enum deal mapping, ranking;
    uint32_t per_node, per_object; /* of -ppn and ppr:N:OBJECT, or 0 */
    uint32_t width;                /* the cores that each rank needs */
    bool no_oversubscribe;
    bool open_count; /* the only program has a rank for each slot */
};

#endif
