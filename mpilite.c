/* main: runs as a node's agent, as the front of a job, or as a control command. */
#include <fcntl.h>

#include "agent/main.h"
#include "base/spawn.h"
#include "cli/parse.h"
#include "control/main.h"
#include "front/main.h"

int main(int argc, char **argv)
{
    /* Otherwise the next file to be opened would be taken for a closed stdin or stdout. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            silence_descriptor(fd);
    if (argc > 1 && text_equal(argv[1], "--agent"))
        return agent_main(argc, argv);
    static struct plan plan;
    if (!parse_command_line(&plan, argc, argv))
        return STATUS_USAGE;
    if (plan.command == COMMAND_NONE)
        return 0;
    bool launches =
        plan.command == COMMAND_RUN || plan.command == COMMAND_CHECK || plan.command == COMMAND_CLEAN;
    return launches ? front_main(&plan) : control_main(&plan);
}
