/* Takes each message between services to its handler here, or one edge further towards its node. */
#ifndef PMI_DISPATCH_H
#define PMI_DISPATCH_H

#include "pmi/service.h"

/* For a message that this node has made. */
void dispatch_post(struct service *service, struct reader message);

#endif
