# shellcheck shell=bash
# MPI_Comm_spawn in each library that has it. What does not depend on the library is in e2e/spawn.sh.

# n2 has no rank at first. The failure comes first, to show that it spoils nothing.
test_spawn_fails_and_then_succeeds() { # each=mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    run mpilite -host n1,n2 -np 1 "$MPI/dynamic" refused /no/such/program n2
    expect_status 0
    expect_stdout_unordered 'spawn failed' "child 0 of 1 appnum 0 on n2 in $PWD" 'merged 2 sum 3'
    expect_message 'MPI_Comm_spawn failed: .* on n2: cannot run /no/such/program: No such file'
}

test_spawn_multiple_with_host_and_wdir() { # nodes=3 each=mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    # The first child takes the free slot. MVAPICH cannot start a spawned world on two nodes.
    local hosts=n1,n2,n3 first=n2
    [[ $1 != mvapich ]] || hosts=n1,n3,n2 first=n3
    run mpilite -host "$hosts" -np 1 "$MPI/dynamic" multiple n3 /usr
    expect_success
    expect_stdout_unordered "child 0 of 3 appnum 0 on $first in $PWD" 'child '{1,2}' of 3 appnum 1 on n3 in /usr' \
        'merged 4 sum 10'
}

test_spawn_of_a_staged_program() {
    use_mpi ompi4
    lab hide n1 "$MPI"
    lab hide n2 "$MPI"
    run mpilite --stage "$MPI/dynamic" -host n1,n2 -np 1 ./dynamic spawn 1 n2
    expect_success
    expect_match "$OUT" '^child 0 of 1 appnum 0 on n2 in .*/mpilite-.*-stage/' '^merged 2 sum 3$'
}
