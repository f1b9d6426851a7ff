#include "plan/slurm_gpus.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"
#include "common/hostlist.h"

static struct buffer ask_scontrol(const char *job)
{
    struct buffer answer = {0};
    struct strings argv = {0};
    int ends[2] = {-1, -1};
    strings_split(&argv, "scontrol -d show job", " ");
    strings_add(&argv, job);
    char *path = file_find_program("scontrol", text_variable("PATH") ? getenv("PATH") : "/usr/bin");
    pid_t pid = path && pipe2(ends, O_CLOEXEC) == 0
                    ? spawn(&(struct spawn){path, argv.items, environ, .stdio = {-1, ends[1], ends[1]}})
                    : -1;
    file_close(&ends[1]);
    if (pid > 0) {
        file_read_fd(ends[0], &answer, MAX_FRAME);
        waitpid(pid, NULL, 0);
    }
    file_close(&ends[0]);
    strings_free(&argv);
    free(path);
    return answer;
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

bool slurm_gpus_read(struct hostset *hosts)
{
    const char *job = text_variable("SLURM_JOB_ID");
    if (!job || !(text_variable("SLURM_GPUS") || text_variable("SLURM_GPUS_PER_TASK") ||
                  text_variable("SLURM_GPUS_PER_SOCKET") || text_variable("SLURM_NTASKS_PER_GPU")))
        return true;
    struct buffer answer = ask_scontrol(job);
    bool found = false;
    for (char *rest = buffer_text(&answer); rest && (rest = strstr(rest, "  Nodes=")); found = true)
        read_line(hosts, strsep(&rest, "\n") + strlen("  Nodes="));
    buffer_free(&answer);
    return found;
}
