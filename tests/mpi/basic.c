/*
 * One world, started and ended in the ways that a launcher must tell apart.
 *   allreduce           each prints "rank R of N sum S local L"; L ranks share its memory
 *   socket              each prints "socket of N" for the ranks that Open MPI finds on its socket
 *   sessions            each prints "session rank R of N sum S", without MPI_Init
 *   graph               each prints "graph of N" for a ring whose ranks may be reordered
 *   deadlock            each waits for a message from the next
 *   info                each prints some of MPI_INFO_ENV
 *   abort CODE          the last rank prints "giving up" on stderr and aborts; the others wait
 *   exit CODE [RANK]    every rank, or only RANK, exits just after MPI_Init; the others wait
 *   nofinalize          the last rank exits 0 without MPI_Finalize; the others wait
 *   sleep               each sleeps just after MPI_Init, until it is ended
 *   crash               each prints "last words" as its library buffers them, and is killed
 *   variables NAME...   each prints NAME=VALUE for those that are set, without MPI_Init
 *   exec COMMAND...     each runs that in its place, without MPI_Init
 */
#include <signal.h>

#include "common.h"

static void allreduce(void)
{
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    int sum = sum_over(MPI_COMM_WORLD);
    printf("rank %d of %d sum %d local %d\n", rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD), sum,
           size_of(node));
    MPI_Comm_free(&node);
}

static void split_by_socket(void)
{
#ifdef OPEN_MPI
    MPI_Comm socket;
    MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_SOCKET, 0, MPI_INFO_NULL, &socket);
    printf("socket of %d\n", size_of(socket));
    MPI_Comm_free(&socket);
#endif
}

static int sessions(void)
{
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    printf("session rank %d of %d sum %d\n", rank_in(comm), size_of(comm), sum_over(comm));
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session) != MPI_SUCCESS;
#else
    fputs("this library has no sessions\n", stderr);
    return 1;
#endif
}

static void graph(int rank)
{
    MPI_Comm ring;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &(int){1}, &(int){(rank + 1) % size_of(MPI_COMM_WORLD)},
                          &(int){1}, MPI_INFO_NULL, 1, &ring);
    printf("graph of %d\n", size_of(ring));
}

static void info(void)
{
    char values[4][256] = {"", "", "", ""};
    const char *keys[] = {"ompi_np", "wdir", "host", "argv"};
    for (int i = 0, found; i < 4; i++)
        MPI_Info_get(MPI_INFO_ENV, keys[i], sizeof *values - 1, values[i], &found);
    printf("ompi_np=%s wdir=%s host=%s argv=%s\n", values[0], values[1], values[2], values[3]);
}

int main(int argc, char **argv)
{
    const char *mode = word(argc, argv, 1);
    int code = number(word(argc, argv, 2));
    if (is(mode, "sessions"))
        return sessions();
    if (is(mode, "exec") && argc > 2)
        return execvp(argv[2], argv + 2);
    if (is(mode, "variables")) {
        for (int i = 2; i < argc; i++)
            if (getenv(argv[i]))
                printf("%s=%s\n", argv[i], getenv(argv[i]));
        return 0;
    }
    if (is(mode, "crash")) {
        MPI_Init(NULL, NULL);
        puts("last words");
        raise(SIGKILL);
    }

    init();
    while (is(mode, "sleep"))
        pause();
    int rank = rank_in(MPI_COMM_WORLD);
    bool last = rank == size_of(MPI_COMM_WORLD) - 1;
    /* A peer that is still inside MPI_Init may fail by itself, and race with the failure that is meant. */
    if (!is(mode, "exit") || argc > 3)
        MPI_Barrier(MPI_COMM_WORLD);
    if (is(mode, "allreduce")) {
        allreduce();
    } else if (is(mode, "socket")) {
        split_by_socket();
    } else if (is(mode, "graph")) {
        graph(rank);
    } else if (is(mode, "deadlock")) {
        MPI_Recv(&code, 1, MPI_INT, last ? 0 : rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (is(mode, "info")) {
        info();
    } else if (is(mode, "abort")) {
        if (last) {
            fputs("giving up\n", stderr);
            MPI_Abort(MPI_COMM_WORLD, code);
            /* MPI_Abort returns in some libraries, and the launcher must not believe this status. */
            return 0;
        }
    } else if (is(mode, "exit")) {
        if (argc < 4 || rank == number(argv[3]))
            return code;
    } else if (is(mode, "nofinalize")) {
        if (last)
            return 0;
    } else {
        fprintf(stderr, "unknown mode '%s'\n", mode);
        return 2;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
