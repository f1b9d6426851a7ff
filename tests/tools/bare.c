/* bare COUNT PROGRAM...: starts so many copies and waits for them. No launcher can be faster. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int failed = argc < 3;
    pid_t pid;
    for (long count = failed ? 0 : strtol(argv[1], NULL, 10); count > 0; count--)
        failed |= posix_spawn(&pid, argv[2], NULL, NULL, argv + 2, environ);
    for (int status; wait(&status) > 0;)
        failed |= status;
    return failed != 0;
}
