#include "coordinator/verdict.h"

/*
 * The first reason stands, with these exceptions:
 * - An abort is often only the echo of a dead peer, and may be heard before the news of that peer.
 * - Under `continue`, the failures that the job has outlived are not why it ends when it stalls.
 * - If a restart was still due, the status is that of the signal or timeout, not that of the earlier failure.
 * - Results that stay on a node outweigh how the job ended, since the caller must not take DIR for complete.
 * - A survivor outweighs everything, because the caller must not take the nodes for clean.
 */
enum rule { STAYS, YIELDS, IF_DUE };

/* clang-format off */
static const enum rule rules[VERDICT_SOURCES][VERDICT_SOURCES] = {
    /* So far, and then:     nothing library user    rank    node    stall   signal  fetch   survivor */
    [FROM_NOTHING]       = { STAYS,  YIELDS, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS, YIELDS },
    [FROM_LIBRARY_ABORT] = { STAYS,  STAYS,  STAYS,  YIELDS, YIELDS, YIELDS, IF_DUE, YIELDS, YIELDS },
    [FROM_USER_ABORT]    = { STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, YIELDS, IF_DUE, YIELDS, YIELDS },
    [FROM_RANK]          = { STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, IF_DUE, YIELDS, YIELDS },
    [FROM_NODE]          = { STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, IF_DUE, YIELDS, YIELDS },
    [FROM_STALL]         = { STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  IF_DUE, YIELDS, YIELDS },
    [FROM_SIGNAL]        = { STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  YIELDS, YIELDS },
    [FROM_FETCH]         = { STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  IF_DUE, STAYS,  YIELDS },
    [FROM_SURVIVOR]      = { STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS,  STAYS },
};
/* clang-format on */

bool verdict_gives_way(const struct verdict *verdict, enum verdict_source later, bool restart_due)
{
    enum rule rule = rules[verdict->source][later];
    return rule == YIELDS || (rule == IF_DUE && restart_due);
}
