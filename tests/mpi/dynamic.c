/*
 * Dynamic processes. A HOST or WDIR of "" leaves the choice to the launcher. The variable INFO=KEY=VALUE adds
 * an info key. spawn COUNT [HOST [WDIR]]      COUNT children multiple [HOST [WDIR]]         one child of
 * program 0, and two of program 1 at HOST and WDIR linger COUNT [HOST [WDIR]]     as spawn, but all then
 * sleep, and print "got USR2" for that signal child-exits COUNT [HOST]       as spawn, but the children then
 * exit 5 other PROGRAM [HOST]           one child of another program, which must end by running this one
 *   refused PROGRAM [HOST [WDIR]]  rank 0 prints "spawn failed"; then all go on as with `spawn 1`
 *     Each child prints "child R of N appnum A on HOST in DIRECTORY", and rank 0 "merged N sum S".
 *   names       the last rank prints "found PORT" for what rank 0 published, then "gone";
 *               each prints "rank R appnum A universe U"
 *   accept      prints a port, and waits there; `dial PORT` connects to it
 *   connect     the odd ranks connect to the even ones; rank 0 prints "merged N sum S"
 */
#include "common.h"

#include <signal.h>

static void tell_of_signal(int number)
{
    static const char line[] = "got USR2\n";
    if (write(STDOUT_FILENO, line, sizeof line - 1) < 0)
        _exit(number);
}

/* `fate` is the parents' mode. */
static void meet(MPI_Comm others, bool second, const char *fate)
{
    MPI_Comm all;
    MPI_Intercomm_merge(others, second, &all);
    int sum = sum_over(all);
    if (rank_in(all) == 0)
        printf("merged %d sum %d\n", size_of(all), sum);
    while (is(fate, "linger"))
        pause();
    if (second && is(fate, "child-exits"))
        exit(5);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&others);
}

static void be_child(MPI_Comm parents, const char *fate)
{
    char host[256] = "", directory[4096];
    gethostname(host, sizeof host - 1);
    printf("child %d of %d appnum %d on %s in %s\n", rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD),
           attribute(MPI_APPNUM), host, getcwd(directory, sizeof directory) ? directory : "?");
    meet(parents, true, fate);
}

static MPI_Info place(const char *host, const char *directory)
{
    MPI_Info info;
    MPI_Info_create(&info);
    if (*host)
        MPI_Info_set(info, "host", host);
    if (*directory)
        MPI_Info_set(info, "wdir", directory);
    char *value = getenv("INFO"), *key = strsep(&value, "=");
    if (value)
        MPI_Info_set(info, key, value);
    return info;
}

static void spawn(char *program, char *mode, int count, MPI_Info info)
{
    MPI_Comm children;
    char *arguments[] = {mode, NULL};
    MPI_Comm_spawn(program, arguments, count, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    meet(children, false, mode);
}

static void spawn_multiple(char *program, MPI_Info info)
{
    MPI_Comm children;
    char *programs[] = {program, program};
    int counts[] = {1, 2};
    MPI_Info infos[] = {MPI_INFO_NULL, info};
    MPI_Comm_spawn_multiple(2, programs, MPI_ARGVS_NULL, counts, infos, 0, MPI_COMM_WORLD, &children,
                            MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    meet(children, false, "");
}

static void spawn_in_vain(const char *program, MPI_Info info)
{
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int error =
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    if (rank_in(MPI_COMM_WORLD) == 0)
        printf("spawn %s\n", error == MPI_SUCCESS ? "succeeded" : "failed");
}

static void names(void)
{
    /* Made up, because MPI_Open_port fails in some libraries that can publish. */
    char port[MPI_MAX_PORT_NAME] = "port-42", found[MPI_MAX_PORT_NAME] = "";
    int rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;
    printf("rank %d appnum %d universe %d\n", rank, attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
    if (rank == 0)
        MPI_Publish_name("service", MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == last && MPI_Lookup_name("service", MPI_INFO_NULL, found) == MPI_SUCCESS)
        printf("found %s\n", found);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Unpublish_name("service", MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == last && MPI_Lookup_name("service", MPI_INFO_NULL, found) != MPI_SUCCESS)
        printf("gone\n");
}

static void connect_halves(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm half, others;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank % 2)
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &others);
    else
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &others);
    meet(others, rank % 2, "");
    if (rank == 0)
        MPI_Close_port(port);
    MPI_Comm_free(&half);
}

int main(int argc, char **argv)
{
    const char *mode = word(argc, argv, 1);
    MPI_Comm parents;
    init();
    signal(SIGUSR2, tell_of_signal);
    MPI_Comm_get_parent(&parents);
    if (parents != MPI_COMM_NULL) {
        be_child(parents, mode);
    } else if (is(mode, "spawn") || is(mode, "linger") || is(mode, "child-exits")) {
        spawn(argv[0], argv[1], number(word(argc, argv, 2)), place(word(argc, argv, 3), word(argc, argv, 4)));
    } else if (is(mode, "multiple")) {
        spawn_multiple(argv[0], place(word(argc, argv, 2), word(argc, argv, 3)));
    } else if (is(mode, "other") && argc > 2) {
        spawn(argv[2], argv[1], 1, place(word(argc, argv, 3), ""));
    } else if (is(mode, "refused")) {
        spawn_in_vain(word(argc, argv, 2), place(word(argc, argv, 3), word(argc, argv, 4)));
        spawn(argv[0], argv[1], 1, place("", ""));
    } else if (is(mode, "names")) {
        names();
    } else if (is(mode, "accept")) {
        char port[MPI_MAX_PORT_NAME] = "";
        MPI_Open_port(MPI_INFO_NULL, port);
        puts(port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &parents);
    } else if (is(mode, "dial")) {
        MPI_Comm_connect(word(argc, argv, 2), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &parents);
    } else if (is(mode, "connect")) {
        connect_halves();
    } else {
        fprintf(stderr, "unknown mode '%s'\n", mode);
        return 2;
    }
    MPI_Finalize();
    return 0;
}
