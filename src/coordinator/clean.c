#include "coordinator/clean.h"

#include "agent/tree/ssh_master.h"
#include "base/file.h"
#include "common/job_sockets.h"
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

/* Asks each master of --keep-warm to close once its sessions have ended, so live jobs go on. */
static void clean_registry(const char *host, bool only_tell, struct rows *rows)
{
    /* Each agent has looked in the same places for scratch directories, and names one that hangs. */
    struct strings hung = {0}, paths = job_sockets_list(false, &hung);
    strings_free(&hung);
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        bool master = text_starts(text_base_name(path), WARM_PREFIX);
        if (master && (only_tell || ssh_master_retire(path)))
            rows_add(rows, (const char *[]){host, "", "connection", "", only_tell ? "found" : "closed", path,
                                            NULL});
        /* Trying a job's socket clears it if it is stale. */
        int fd = master || only_tell ? -1 : job_sockets_connect(path);
        file_close(&fd);
    }
    strings_free(&paths);
}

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
    clean_registry(records->hosts[HEAD].name, records->plan->dry_run, &rows);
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
