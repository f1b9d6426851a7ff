/* main: runs as a node's agent, as the front of a job, as a control command, or for a shipped program. */
#include <fcntl.h>

#include "agent/main.h"
#include "base/spawn.h"
#include "cli/parse.h"
#include "common/cpu_share.h"
#include "control/main.h"
#include "files/node.h"
#include "front/main.h"
#include "front/singleton.h"
#include "front/startup.h"

int main(int argc, char **argv)
{
    if (argc > 2 && text_equal(argv[1], STAND_IN_OPTION))
        return stand_in_main(argv + 2);
    /* Otherwise the next file to be opened would be taken for a closed stdin or stdout. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            silence_descriptor(fd);
    if (argc > 1 && text_equal(argv[1], "--agent"))
        return agent_main(argc, argv);
    if (argc == 4 && text_equal(argv[1], "--singleton"))
        return singleton_main(argv[2], argv[3]);
    static struct plan plan;
    cpu_share_leave();
    startup_begin();
    bool good = parse_command_line(&plan, argc, argv, front_options_known);
    if (good && command_launches(plan.command))
        return front_main(&plan);
    startup_cancel();
    return !good ? STATUS_USAGE : plan.command == COMMAND_NONE ? 0 : control_main(&plan);
}
