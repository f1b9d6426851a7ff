# shellcheck shell=bash
# Starting MPI jobs on real nodes.

test_allreduce_over_ssh() { # nodes=4 each=mpich5,mvapich,intel
    use_mpi "$1"
    printf 'n%d:2\n' 1 2 3 4 >hosts
    run mpilite -hostfile hosts -np 8 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2 2 2 2 2 2 2
}
