#include "files/head/fetch_name.h"

/* Bytes go only if the ranks saw them, or if the same bytes take their place. An input never leaves its name.
 */
/* clang-format off */
static const struct naming namings[AT_KINDS][SENT_KINDS] = {
    /*               removal             one                     several */
    [AT_NOTHING] = { {OLD_STAYS, false}, {OLD_GOES, false},      {OLD_STAYS, true} },
    [AT_INPUT]   = { {OLD_STAYS, false}, {OLD_GOES, false},      {OLD_STAYS, true} },
    [AT_OWN]     = { {OLD_GOES, false},  {OLD_GOES, false},      {OLD_GOES, true} },
    [AT_EQUAL]   = { {OLD_STAYS, false}, {OLD_GOES, false},      {OLD_SET_ASIDE, true} },
    [AT_EDITED]  = { {OLD_STAYS, false}, {OLD_STAYS, true},      {OLD_STAYS, true} },
    [AT_UNSEEN]  = { {OLD_STAYS, false}, {OLD_SET_ASIDE, false}, {OLD_SET_ASIDE, true} },
};
/* clang-format on */

struct naming fetch_name(enum at_name at_name, enum sent sent)
{
    return namings[at_name][sent];
}
