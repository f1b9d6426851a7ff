/*
 * PMI_process_mapping tells the MPICH family which ranks share a node: "(vector,(first,nodes,each),...)".
 * A block gives `each` consecutive ranks to each of `nodes` nodes. Every rank is spelled out: MPICH repeats
 * the blocks for any ranks that remain, but Intel MPI puts those on node 0.
 */
#include <stdlib.h>

#include "pmi/core/internal.h"

/* MPICH 4.0 has room for little more. Without the key, clients compare host names instead. */
enum { MAX_MAPPING = 670 };

static uint32_t run_length(const uint32_t *numbers, uint32_t at, uint32_t end)
{
    uint32_t length = 1;
    while (at + length < end && numbers[at + length] == numbers[at])
        length++;
    return length;
}

char *mapping_describe(const uint32_t *numbers, uint32_t size)
{
    struct buffer text = {0};
    put_text(&text, "(vector");
    for (uint32_t at = 0; at < size && text.size <= MAX_MAPPING;) {
        uint32_t first = numbers[at], each = run_length(numbers, at, size), nodes = 0;
        for (; at < size && numbers[at] == first + nodes && run_length(numbers, at, size) == each; nodes++)
            at += each;
        put_format(&text, ",(%u,%u,%u)", first, nodes, each);
    }
    put_u8(&text, ')');
    if (text.size > MAX_MAPPING)
        buffer_free(&text);
    return buffer_take(&text);
}
