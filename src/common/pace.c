#include "common/pace.h"

enum {
    LEAST_CHARGE = 4 << 10, /* for a piece, which bounds their number */
    LONGEST_TRIP = 500,     /* a longer one is taken for a hiccup, and not for the length of the link */
    SLACK = 4,              /* milliseconds for which a process on the way may wait for a CPU */
};

bool pace_allows(const struct pace *pace)
{
    return pace->sent - pace->delivered < (pace->window ? pace->window : PACE_FIRST);
}

void pace_sent(struct pace *pace, size_t size, uint64_t now)
{
    pace->sent += GREATER(size, LEAST_CHARGE);
    put_u64(&pace->pieces, pace->sent);
    put_u64(&pace->pieces, pace->delivered);
    put_u64(&pace->pieces, now);
}

void pace_acknowledged(struct pace *pace, uint64_t now)
{
    if (!pace->pieces.size)
        return;
    struct reader oldest = reader_of(pace->pieces.data, pace->pieces.size);
    pace->delivered = get_u64(&oldest);
    uint64_t carried = pace->delivered - get_u64(&oldest), trip = now - get_u64(&oldest) + 1;
    buffer_consume(&pace->pieces, pace->pieces.size - oldest.size);
    pace->least_trip = LESSER(trip, pace->window ? pace->least_trip : LONGEST_TRIP);
    /* While no queue forms, the trip stays the least and the window doubles with each. */
    uint64_t window = LESSER(carried * (2 * pace->least_trip + SLACK) / trip, 2 * carried);
    pace->window = LESSER(GREATER(window, PACE_LEAST), PACE_MOST);
}

void pace_reset(struct pace *pace)
{
    buffer_free(&pace->pieces);
    *pace = (struct pace){0};
}
