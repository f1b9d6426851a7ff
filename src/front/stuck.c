#include "front/stuck.h"

#include "base/loop.h"
#include "front/labels.h"

/* Milliseconds. */
enum { LOOK_INTERVAL = 5000, WARN_AFTER = 10 * 1000, NAME_AFTER = 200 };

static struct {
    const struct helper **helpers; /* NULL once it has been warned of */
    size_t count;
    struct timer look;
} stuck;

static void look(void *context)
{
    for (size_t i = 0; i < stuck.count; i++) {
        const char *path = stuck.helpers[i] ? helper_stuck_on(stuck.helpers[i], WARN_AFTER) : NULL;
        if (!path)
            continue;
        labels_show_message("still waiting for %s; " HELPER_CURE, path);
        stuck.helpers[i] = NULL;
    }
    timer_start(&stuck.look, LOOK_INTERVAL, look, context);
}

void stuck_watch(const struct helper *helper)
{
    *APPEND(stuck.helpers, stuck.count) = helper;
    timer_start(&stuck.look, LOOK_INTERVAL, look, NULL);
}

void stuck_stop(struct helper *helper)
{
    const char *path = helper_stuck_on(helper, NAME_AFTER);
    if (path)
        labels_show_message("gave up waiting for %s; " HELPER_CURE, path);
    helper_stop(helper);
}
