/* For common/task.c alone. */
#ifndef COMMON_TASK_HELPER_H
#define COMMON_TASK_HELPER_H

/* For helper_start; the context is a struct task_plan. */
void task_helper_main(int fd, void *context);

#endif
