#include "coordinator/verdict.h"

/*
 * The first reason stands, with these exceptions:
 * - An abort is often only the echo of a dead peer, and may be heard before the news of that peer.
 * - Under `continue`, the failures that the job has outlived are not why it ends when it stalls.
 * - If a restart was still due, the status is that of the signal or timeout, not that of the earlier failure.
 * - Results that stay on a node outweigh how the job ended, since the caller must not take DIR for complete.
 * - A survivor outweighs everything, because the caller must not take the nodes for clean.
 */
enum rule { STAYS, YIELDS, IF_DUE, CANNOT };

/* A row is the verdict so far, and a column the later reason. */
/* clang-format off */
static const enum rule rules[VERDICT_SOURCES][VERDICT_SOURCES] = {
    /*                       nothing library user    rank    node    stall   signal  fetch   survivor */
    [FROM_NOTHING]       = { CANNOT, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS },
    [FROM_LIBRARY_ABORT] = { CANNOT, CANNOT, CANNOT, YIELDS, YIELDS, CANNOT, IF_DUE, YIELDS, YIELDS },
    [FROM_USER_ABORT]    = { CANNOT, CANNOT, CANNOT, STAYS,  YIELDS, CANNOT, IF_DUE, YIELDS, YIELDS },
    [FROM_RANK]          = { CANNOT, STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, IF_DUE, YIELDS, YIELDS },
    [FROM_NODE]          = { CANNOT, STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, IF_DUE, YIELDS, YIELDS },
    [FROM_STALL]         = { CANNOT, STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  IF_DUE, YIELDS, YIELDS },
    [FROM_SIGNAL]        = { CANNOT, STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, YIELDS },
    [FROM_FETCH]         = { CANNOT, CANNOT, CANNOT, CANNOT, CANNOT, CANNOT, IF_DUE, STAYS,  CANNOT },
    [FROM_SURVIVOR]      = { CANNOT, CANNOT, CANNOT, STAYS,  STAYS,  CANNOT, STAYS,  STAYS,  STAYS },
};
/* clang-format on */

bool verdict_gives_way(const struct verdict *verdict, enum verdict_source later, bool restart_due)
{
    enum rule rule = rules[verdict->source][later];
    return rule == YIELDS || (rule == IF_DUE && restart_due);
}

bool verdict_may_follow(enum verdict_source earlier, enum verdict_source later)
{
    return rules[earlier][later] != CANNOT;
}
