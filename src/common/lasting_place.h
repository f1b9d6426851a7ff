/* Where results outlast a reboot. /tmp is no such place: it is in memory, or is emptied at each boot. */
#ifndef COMMON_LASTING_PLACE_H
#define COMMON_LASTING_PLACE_H

/*
 * /var/tmp or the home, if it is writable, lies on a local disk, and has room enough to take the place of
 * /tmp. Otherwise NULL. It blocks for a second at most.
 */
const char *lasting_place(void);

#endif
