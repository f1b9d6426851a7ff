#include "files/wire/stage.h"

#include <stdio.h>

void put_stage_offer(struct buffer *buffer, const struct stage_offer *offer)
{
    put_u32(buffer, offer->number);
    put_attributes(buffer, offer->attributes);
    put_string(buffer, offer->key);
}

struct stage_offer get_stage_offer(struct reader *reader)
{
    struct stage_offer offer = {.number = get_u32(reader)};
    offer.attributes = get_attributes(reader);
    snprintf(offer.key, sizeof offer.key, "%s", get_string(reader));
    return offer;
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
