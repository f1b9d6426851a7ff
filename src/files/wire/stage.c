#include "files/wire/stage.h"

static struct stage_offer wire_offer(struct wire wire, struct stage_offer offer)
{
    WIRE_NUMBER(wire, offer.number);
    offer.attributes = wire_attributes(wire, offer.attributes);
    wire_fixed_text(wire, offer.key, sizeof offer.key);
    return offer;
}

void put_stage_offer(struct buffer *buffer, const struct stage_offer *offer)
{
    wire_offer((struct wire){.out = buffer}, *offer);
}

struct stage_offer get_stage_offer(struct reader *reader)
{
    return wire_offer((struct wire){.in = reader}, (struct stage_offer){0});
}

bool stage_is_for(struct reader *piece, uint32_t first, uint32_t count)
{
    uint32_t ranges = get_count(piece, 8);
    bool found = !ranges;
    while (ranges--) {
        uint32_t from = get_u32(piece), size = get_u32(piece);
        found |= from < first + count && first < from + size;
    }
    return found && !piece->bad;
}
