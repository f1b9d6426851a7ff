/*
 * Paces a transfer whose pieces are acknowledged in order. It keeps under way what the path has lately
 * carried in two round trips. That fills a long link, while on a thin one an order that follows the pieces
 * waits for little. A zeroed pace is ready for use. Times are milliseconds on any one clock.
 */
#ifndef COMMON_PACE_H
#define COMMON_PACE_H

#include "base/buffer.h"

enum { PACE_LEAST = 128 << 10, PACE_FIRST = 256 << 10, PACE_MOST = 3 << 20 }; /* bytes under way */

struct pace {
    uint64_t sent, delivered;    /* bytes */
    uint64_t window, least_trip; /* both 0 until the first acknowledgement */
    struct buffer pieces;        /* a record for each that is under way, so empty when all have arrived */
};

/* Whether another piece may be sent now. */
bool pace_allows(const struct pace *pace);
void pace_sent(struct pace *pace, size_t size, uint64_t now);
/* The oldest piece has arrived. Does nothing if none is under way. */
void pace_acknowledged(struct pace *pace, uint64_t now);
/* Frees its memory, and makes it as good as zeroed. */
void pace_reset(struct pace *pace);

#endif
