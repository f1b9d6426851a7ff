#include "plan/slurm_gpus.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/task.h"

enum { LONGEST_ANSWER = MAX_FRAME / 4 };

struct question {
    const char *job;
    struct hostset *hosts;
    bool answered;
};

static void ask_scontrol(void *context)
{
    const struct question *question = context;
    struct buffer answer = {0};
    struct strings argv = {0};
    strings_split(&argv, "scontrol -d show job", " ");
    strings_add(&argv, question->job);
    task_run_program(&argv, &answer, LONGEST_ANSWER);
    task_post(0, &answer);
    strings_free(&argv);
}

/* Reads "n[1-2] CPU_IDs=0-7 Mem=1 GRES=gpu:a:2(IDX:0-1),gpu:b:1(IDX:3)". */
static void read_line(struct hostset *hosts, char *line)
{
    struct strings patterns = {0}, names = {0};
    struct cpuset indices = {0};
    hostlist_split(strsep(&line, " "), &patterns);
    while (line && (line = strstr(line, "gpu")) && (line = strstr(line, "(IDX:"))) {
        line += strlen("(IDX:");
        cpuset_add_list(&indices, strsep(&line, ")"));
    }
    for (uint32_t i = 0; i < patterns.count; i++)
        free(hostlist_expand(patterns.items[i], &names));
    for (uint32_t i = 0; i < names.count; i++) {
        uint32_t index = hostset_find(hosts, &(struct host){names.items[i], .user = text_none});
        if (index != NO_HOST)
            hosts->hosts[index].host.step_gpus = (uint16_t)cpuset_count(&indices);
    }
    strings_free(&patterns);
    strings_free(&names);
}

static void read_answer(void *context, struct frame *frame)
{
    struct question *question = context;
    char *text = mem_copy(frame->body.data, frame->body.size);
    for (char *rest = text; rest && (rest = strstr(rest, "  Nodes=")); question->answered = true)
        read_line(question->hosts, strsep(&rest, "\n") + strlen("  Nodes="));
    free(text);
}

char *slurm_gpus_read(struct hostset *hosts, uint32_t timeout)
{
    struct question question = {text_variable("SLURM_JOB_ID"), hosts, false};
    if (!question.job || !(text_variable("SLURM_GPUS") || text_variable("SLURM_GPUS_PER_TASK") ||
                           text_variable("SLURM_GPUS_PER_SOCKET") || text_variable("SLURM_NTASKS_PER_GPU")))
        return NULL;
    struct task_end end = {0};
    task_run(&(struct task_plan){ask_scontrol, read_answer, .context = &question, .patience = timeout,
                                 .hang = HANG_SCONTROL, .subject = "scontrol"},
             &end);
    if (end.outcome == TASK_HUNG)
        return end.message;
    free(end.message);
    return question.answered
               ? NULL
               : text_copy("scontrol does not tell the allocation's GPUs, so ranks may lack some");
}
