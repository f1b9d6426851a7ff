# shellcheck shell=bash
# PMI libraries on real nodes: over rsh, dropbear and each kind of link, and when they abort.

expect_allreduce_with() {
    printf 'n%d:2\n' 1 2 3 4 >hosts
    run mpilite "$@" -hostfile hosts -np 8 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2 2 2 2 2 2 2
}

# The remote shell's own stdio carries bytes both ways unchanged, and the status does not depend on it.
expect_filter_with() {
    head -c 3000000 /dev/urandom >input
    run mpilite "$@" --link ssh -host n1 sh -c 'cat; exit 7' <input
    expect_status 7
    expect_stderr 'mpilite: rank 0 on n1 exited with status 7'
    cmp input "$OUT"
}

test_over_rsh() { # nodes=4 limit=120
    local node library
    for node in n{1..4}; do
        lab rshd "$node"
        lab stop-sshd "$node"
    done
    for library in mpich5 mvapich intel; do
        use_mpi "$library"
        expect_allreduce_with -rsh
    done
    expect_filter_with -rsh
}

test_over_dropbear() { # nodes=4 limit=120
    local node library
    for node in n{1..4}; do lab dropbear "$node"; done
    for library in mpich5 mvapich intel; do
        use_mpi "$library"
        expect_allreduce_with -launcher-exec dbclient
    done
    expect_filter_with -launcher-exec dbclient
    expect_filter_with -ssh
}

test_with_each_link_and_behind_a_firewall() { # nodes=4 limit=120
    use_mpi mpich5
    expect_allreduce_with --link tcp
    expect_allreduce_with --link ssh
    lab firewall head drop
    expect_allreduce_with
    expect_filter_with -ssh
    run mpilite --link tcp --start-timeout 5 -host n1 sleep 60
    expect_status 125
    expect_message n1 TCP
}

test_abort_is_always_heard() { # limit=300 nodes=1
    local round
    use_mpi mpich4
    for round in {1..200}; do
        run mpilite -host head,n1 "$MPI/basic" abort 42
        expect_status 42
        [[ $(<"$ERR") == 'giving up'*'mpilite: rank 1 on n1 called MPI_Abort with code 42'* ]] ||
            fail "no text in round $round"
    done
}
