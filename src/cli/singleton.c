/* A program of the MPICH family that was started alone runs "mpiexec -pmi_args PORT ..." when it first needs
 * a launcher. */
#include <stdlib.h>
#include <unistd.h>

#include "base/proc.h"
#include "cli/request.h"

char *singleton_read(struct request *request, const char *port)
{
    uint32_t number;
    if (!text_number(port, 1, UINT16_MAX, &number))
        return text_format("-pmi_args needs a port, not '%s'", port);
    /* Its children must look for the same networks as it has done. */
    struct strings words = {0};
    strings_split(&words, "--no-fast-start --stdin none -np 1 -host localhost --", " ");
    strings_take(&words, proc_own_path());
    strings_add(&words, "--singleton");
    strings_add(&words, port);
    strings_add_format(&words, "%d", getppid());
    request->singleton = true;
    char *error = words_read(request, words.items, words.count);
    strings_free(&words);
    return error;
}
