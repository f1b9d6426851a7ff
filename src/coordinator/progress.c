#include "coordinator/progress.h"

#include "common/hostlist.h"
#include "coordinator/driver.h"
#include "coordinator/front_link.h"
#include "files/head.h"

enum { FIRST_UPDATE = 1000, NEXT_UPDATE = 200 };

static struct timer timer;

static void put_joining(struct buffer *line, const struct records *records)
{
    struct strings late = {0};
    uint32_t all = records_busy_nodes(records), up = all - records->node_count;
    for (uint32_t node = 0; node < records->node_count; node++) {
        if (records->nodes[node].state == NODE_JOINING)
            strings_add(&late, records->hosts[node].name);
        up += records->nodes[node].state == NODE_UP;
    }
    put_format(line, "starting: %u/%u nodes, waiting for ", up, all);
    hostlist_fold(&late, line);
    strings_free(&late);
}

static void update(void *context)
{
    struct buffer line = {0};
    if (driver_records()->joining)
        put_joining(&line, driver_records());
    else
        files_put_progress(&line);
    front_link_send_text(MSG_FRONT_PROGRESS, buffer_text(&line));
    if (line.size)
        timer_start(&timer, NEXT_UPDATE, update, context);
    buffer_free(&line);
}

void progress_start(void)
{
    if (!timer_running(&timer))
        timer_start(&timer, FIRST_UPDATE, update, NULL);
}
