# shellcheck shell=bash disable=SC2016 # the ranks expand what is quoted
# A rank that exits with 0 before MPI_Init, beside ranks of each real library.

test_rank_skips_init() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    local hosts
    use_mpi "$1"
    for hosts in n1:2 n1,n2 n1:2,n2:2; do
        run mpilite --timeout 20 -host "$hosts" sh -c '[ "$MPILITE_RANK" = 1 ] || exec "$0" allreduce' "$MPI/basic"
        expect_status 1
        expect_message '^mpilite: rank 1 on n[12] .*MPI_Init'
        expect_clean
    done
}
