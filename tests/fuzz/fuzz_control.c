/* Both ends of the control socket: requests, and replies on their way to a terminal or to JSON. */
#include <stdlib.h>

#include "common/control_wire.h"
#include "common/stacks_show.h"
#include "transport.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_request(struct reader body)
{
    struct control_request request, same;
    if (!get_request(body, &request))
        return;
    struct buffer again = {0};
    put_request(&again, request);
    if (!get_request(reader_of(again.data, again.size), &same) || same.verb != request.verb)
        abort();
    buffer_free(&again);
}

static void show(const struct rows *rows, bool json)
{
    static const struct column columns[] = {
        {"a", "A", CELL_TEXT},  {"b", "B", CELL_NUMBER},  {"c", "C", CELL_SECONDS},
        {"d", "D", CELL_BYTES}, {"e", NULL, CELL_YES_NO}, {0},
    };
    struct buffer out = {0};
    put_rows(&out, columns, rows, json);
    put_stacks(&out, rows, true, json);
    for (size_t i = 0; i < out.size; i++)
        if ((uint8_t)out.data[i] < ' ' && out.data[i] != '\n')
            abort();
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer queue = {0};
    struct rows rows = {0};
    struct frame frame;
    put_raw(&queue, data, size);
    for (bool bad; frame_take(&queue, &frame, &bad);) {
        read_request(frame.body);
        struct strings cells = get_strings(&frame.body);
        *APPEND(rows.items, rows.count) = cells;
    }
    show(&rows, false);
    show(&rows, true);
    rows_free(&rows);
    buffer_free(&queue);
    return 0;
}
