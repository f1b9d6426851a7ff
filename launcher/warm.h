/* --keep-warm: OpenSSH's own connection sharing, with its sockets beside the job records. */
#ifndef LAUNCHER_WARM_H
#define LAUNCHER_WARM_H

#include "launcher/plan.h"

void warm_keep(const struct plan *plan);
/* Asks each master to close once its sessions have ended, so live jobs go on. Returns their sockets. */
struct strings warm_close(bool only_tell);

#endif
