#include "common/removal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/task.h"

enum { MOST_PARTS = 16, LONGEST_CALL = 2000 };

struct removal_part {
    struct removal *removal;
    struct strings paths;
    char *(*remove)(const char *path);
    struct task task;
};

static void remove_paths(void *context)
{
    const struct removal_part *part = context;
    for (uint32_t i = 0; i < part->paths.count; i++) {
        char *problem = part->remove(part->paths.items[i]);
        if (problem)
            task_post_text(0, problem);
        free(problem);
    }
}

static void hear_problem(void *context, struct frame *frame)
{
    const struct removal_part *part = context;
    strings_add(&part->removal->problems, get_string(&frame->body));
}

static void review(void *context)
{
    struct removal *removal = context;
    for (size_t i = 0; i < removal->count; i++)
        if (removal->parts[i]->task.running)
            return;
    struct removal over = *removal;
    *removal = (struct removal){0};
    for (size_t i = 0; i < over.count; i++) {
        strings_free(&over.parts[i]->paths);
        free(over.parts[i]);
    }
    free(over.parts);
    over.done(&over.problems);
    strings_free(&over.problems);
}

static void part_ended(void *context, const struct task_end *end)
{
    const struct removal_part *part = context;
    struct removal *removal = part->removal;
    if (end->outcome == TASK_HUNG)
        strings_add(&removal->problems, end->message);
    else if (end->outcome != TASK_DONE)
        strings_add_format(&removal->problems, "cannot remove %s: %s; try mpilite --clean later",
                           part->paths.items[part->paths.count - 1],
                           end->outcome == TASK_KILLED ? end->message : "it takes too long");
    timer_start(&removal->review, 0, review, removal);
}

static struct removal_part *part_for(struct removal *removal, size_t from, const char *path)
{
    ptrdiff_t size = text_base_name(path) - path;
    for (size_t i = from; i < removal->count; i++) {
        const char *first = removal->parts[i]->paths.items[0];
        if (i + 1 - from == MOST_PARTS ||
            (text_base_name(first) - first == size && strncmp(first, path, (size_t)size) == 0))
            return removal->parts[i];
    }
    return *APPEND(removal->parts, removal->count) = mem_new(1, sizeof(struct removal_part));
}

void removal_add(struct removal *removal, const struct strings *paths, char *(*remove)(const char *))
{
    size_t from = removal->count;
    for (uint32_t i = 0; i < paths->count; i++)
        strings_add(&part_for(removal, from, paths->items[i])->paths, paths->items[i]);
    for (size_t i = from; i < removal->count; i++) {
        struct removal_part *part = removal->parts[i];
        part->removal = removal;
        part->remove = remove;
        if (!task_start(&part->task, &(struct task_plan){remove_paths, hear_problem, part_ended,
                                                         .context = part, .patience = LONGEST_CALL,
                                                         .may_idle = true, .hang = HANG_REMOVAL}))
            strings_add_format(&removal->problems, "cannot start a process to remove %s: %s",
                               part->paths.items[0], strerror(errno));
    }
}

void removal_await(struct removal *removal, uint32_t timeout, void (*done)(const struct strings *))
{
    removal->done = done;
    for (size_t i = 0; i < removal->count; i++)
        task_set_timeout(&removal->parts[i]->task, timeout);
    timer_start(&removal->review, 0, review, removal);
}
