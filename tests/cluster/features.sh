# shellcheck shell=bash
# The table of docs/mpi.md: each library's features, across nodes. Spawn is in spawn.sh.

# run_to_end LIBRARY LINES ARGUMENT...: the job prints so many lines and succeeds. MPICH 4 often hangs in
# MPI_Finalize across nodes, under its own launcher too, so it is ended once it has printed them.
run_to_end() {
    local library=$1 lines=$2
    shift 2
    if [[ $library == mpich4 ]]; then
        start mpilite "$@"
        wait_for 40 has_lines "$lines" . "$JOB_OUT"
        kill -TERM "$PID" 2>/dev/null || true
        finish
        expect_status 0 143
    else
        run mpilite "$@"
        expect_success
    fi
}

# As a user would run it: on nodes with IPv4 and IPv6, with no variable for the library's sake.
test_start_and_shared_memory() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    unset "${!OMPI_@}" "${!UCX_@}"
    run_to_end "$1" 3 -host n1,n2,n1 "$MPI/basic" allreduce
    expect_allreduce 2 1 2
}

test_abort() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    run mpilite -host n1,n2 "$MPI/basic" abort 42
    expect_status 42
    expect_match "$ERR" '^giving up$' '^mpilite: rank 1 on n2 called MPI_Abort with code 42'
    expect_clean
}

test_names_and_attributes() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    run_to_end "$1" 4 -hosts n1,n2:4 -n 1 "$MPI/dynamic" names : -n 1 "$MPI/dynamic" names
    expect_stdout_unordered 'found port-42' gone 'rank 0 appnum 0 universe 5' 'rank 1 appnum 1 universe 5'
}

test_sessions() { # each=mpich4,mpich5,mvapich,intel,ompi5
    use_mpi "$1"
    run_to_end "$1" 2 -host n1,n2 "$MPI/basic" sessions
    expect_stdout_unordered 'session rank '{0,1}' of 2 sum 3'
}

test_connect_and_accept() { # each=mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    case $1 in mpich5 | mvapich) export MPIR_CVAR_CH4_NETMOD=ofi ;; esac
    run mpilite -host n1,n2 "$MPI/dynamic" connect
    expect_success
    expect_stdout 'merged 2 sum 3'
}

test_mvapich_through_pmi2() {
    use_mpi mvapich
    export MPIR_CVAR_PMI_VERSION=2
    run mpilite -host n1,n2,n1 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 1 2
    run mpilite -host n1,n2 "$MPI/dynamic" names
    expect_success
    expect_stdout_unordered 'found port-42' gone 'rank '{0,1}' appnum 0 universe 2'
    run mpilite -host n1,n2 -np 1 "$MPI/dynamic" spawn 1 n2 /usr
    expect_success
    expect_stdout_unordered 'child 0 of 1 appnum 0 on n2 in /usr' 'merged 2 sum 3'
    # Only through PMI-2 does it lose the user's code, so this also shows which protocol it spoke.
    run mpilite -host n1,n2 "$MPI/basic" abort 42
    expect_status 255
    expect_match "$ERR" '^mpilite: rank 1 on n2 called MPI_Abort'
}

test_pmix_through_a_deep_tree() { # nodes=4
    use_mpi ompi5
    run mpilite --fanout 1 -host n1,n2,n3,n4:2 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 1 1 1 2 2
}

test_pmix_port_admits_only_the_job() { # nodes=1
    start mpilite -v -host n1 sh -c 'env | grep ^PMIX_ >variables.new; mv variables.new variables; exec sleep 60'
    wait_for 20 test -e variables
    local variables client=$SOURCE/tests/mpi/pmix_client
    mapfile -t variables <variables
    NODE=n1 AS=other run env "${variables[@]}" "$client"
    expect_stdout closed
    wait_for 10 has_lines 1 "n1: refused a PMIx connection: it is another user's" "$JOB_ERR"
    NODE=n1 run env "${variables[@]}" "PMIX_NAMESPACE=mpilite-$(printf %032d 0)@1" "$client"
    expect_stdout -12
    wait_for 10 has_lines 1 'n1: refused a PMIx connection: .* not of this job' "$JOB_ERR"
    NODE=n1 run env "${variables[@]}" "$client"
    expect_stdout 0
    kill -TERM "$PID"
    finish
    expect_status 143
}
