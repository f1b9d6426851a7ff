#include "agent/queries/kept_results.h"

#include <stdlib.h>
#include <string.h>

#include "agent/core/self.h"
#include "common/scratch.h"
#include "common/task.h"
#include "files/node.h"

enum { LONGEST_LOOK = 500 };

static struct task look;

/* The user has been told of those of this job's own attempts. */
static void find(void *context)
{
    (void)context;
    struct strings all = custody_list_kept(), others = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (!strstr(text_base_name(all.items[i]), agent_self()->job->id))
            strings_take(&others, scratch_staged_in(all.items[i]));
    if (others.count)
        task_post_text(others.count, others.items[0]);
    strings_free(&others);
    strings_free(&all);
}

static void tell(void *context, struct frame *frame)
{
    (void)context;
    agent_note(NOTE_WARNING, "an earlier job's results stay in %s%s; mpilite --recover DIR brings them home",
               get_string(&frame->body), frame->tag > 1 ? ", and there are more" : "");
}

static void end(void *context, const struct task_end *how)
{
    (void)context, (void)how;
    agent_review();
}

void kept_results_mention(void)
{
    static bool begun;
    const struct agent *self = agent_self();
    if (!begun && !self->idle && !self->job->attempt)
        task_start(&look, &(struct task_plan){find, tell, end, .timeout = LONGEST_LOOK});
    begun = true;
}

bool kept_results_over(void)
{
    return !look.running;
}
