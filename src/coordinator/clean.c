#include "coordinator/clean.h"

#include "coordinator/driver.h"
#include "coordinator/front_link.h"

static const struct column columns[] = {
    {"host", "HOST", CELL_TEXT},
    {"job", "JOB", CELL_TEXT},
    {"kind", "KIND", CELL_TEXT},
    {"pid", "PID", CELL_NUMBER},
    {"action", "ACTION", CELL_TEXT},
    {"what", "WHAT", CELL_TEXT},
    {0},
};

static void cleaned(void *context, struct answers *answers)
{
    (void)context;
    const struct records *records = driver_records();
    struct rows rows = {0};
    for (size_t i = 0; i < answers->count; i++) {
        struct strings *row = APPEND(rows.items, rows.count);
        strings_add(row, records->hosts[answers->items[i].node].name);
        strings_add_all(row, &answers->items[i].cells);
    }
    front_link_print(columns, &rows);
    driver_handle(&(struct event){.kind = EVENT_QUERY_DONE});
}

void clean_begin(void)
{
    struct buffer body = {0};
    put_u8(&body, driver_records()->plan->dry_run);
    put_u8(&body, driver_records()->plan->clean_cache);
    driver_order(MSG_CLEAN, ALL_NODES, &body, cleaned, NULL);
}
