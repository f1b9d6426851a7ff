/* PMI-1 and PMI-2, the protocols of the MPICH family. */
#ifndef PMI_PMI12_PMI12_H
#define PMI_PMI12_PMI12_H

#include "pmi/core/internal.h"

/* wire.c: the engines, as in struct client. */
size_t pmi1_engine(struct client *client, struct reader input);
size_t pmi2_engine(struct client *client, struct reader input);
/* The engine of a connection to the port, until it has named its rank. */
size_t pmi1_handshake(struct client *client, struct reader input);
/* commands.c: serves one request of either version. Fields are name, value, name, value. */
void pmi_serve(struct client *client, uint32_t version, const struct strings *fields);

#endif
