# shellcheck shell=bash
# PMIx as its clients use it, with Debian's libpmix 4 and the libpmix 5 of Open MPI 5.

use_libpmix() {
    use_mpi "$1"
    [[ $1 == ompi4 ]] || export LD_LIBRARY_PATH=$MPI_ROOT/$1/lib
    CLIENT=$STAGE/tools/pmix_data
}

test_standard_keys() { # each=ompi4,ompi5
    use_libpmix "$1"
    run mpilite --timeout 30 -host n1 -np 1 "$CLIENT" keys : -host n2 -np 2 "$CLIENT" keys more
    expect_success
    expect_match "$OUT" '^1 JOBID mpilite_'
    expect_file <(grep '^1 ' "$OUT" | grep -v JOBID) '1 '{'LOCAL_PROCS 2','NODE_LIST n1,n2','ANL_MAP (vector,(0,1,1),(1,1,2))'} \
        '1 '{'LOCALLDR 1','NODE_SIZE 2','APP_SIZE 2',"WDIR $PWD","APP_ARGV $CLIENT keys more",'GLOBAL_RANK 1','APP_RANK 0'} \
        '1 '{'HOSTNAME n2','NODEID 2','LOCAL_RANK 1','APPNUM 1','resolved n1,n2'}
    expect_match "$OUT" '^0 '{'HOSTNAME n2','LOCAL_RANK 1','APPNUM 1','APP_SIZE 1'}'$'
    # libpmix 4.2.2 finds no other node's id under any launcher, so Open MPI 4 cannot reorder a graph either.
    [[ $1 == ompi4 ]] || expect_match "$OUT" '^0 NODEID 2$'
}

test_gets_fences_groups_and_spawns() { # each=ompi4,ompi5
    use_libpmix "$1"
    run mpilite --timeout 30 -host n1,n2:2 "$CLIENT" gets
    expect_success
    expect_stdout_unordered {0,1,2}' '{'any first','later second'} '2 never -46'{,}
    run mpilite --timeout 30 -host n1,n2 "$CLIENT" gone
    expect_success
    expect_stdout_unordered {0,1}' gone -46'
    run mpilite --timeout 30 --fanout 1 -host n1,n2:2 "$CLIENT" fence
    expect_success
    expect_stdout_unordered {0,1}' fence -24' '2 peer up' '2 peer up'
    run mpilite --timeout 30 -host n1,n2:2 "$CLIENT" group
    expect_success
    expect_stdout_unordered '0 cid 101' '1 cid 102' '2 cid 100'
    run mpilite --timeout 30 -host n1,n2 -np 1 "$CLIENT" spawn
    expect_success
    expect_stdout_unordered 'spawn 0' '0 variable and parent 0'
}

test_mpich_family_over_pmix() {
    use_mpi intel
    I_MPI_PMI=pmix I_MPI_PMI_LIBRARY=$MPI_ROOT/ompi5/lib/libpmix.so.2 run mpilite --timeout 60 -host n1:2,n2 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2 1
}

test_graph_that_reorders() {
    use_mpi ompi5
    run mpilite --timeout 60 -host n1:2,n2:2 "$MPI/basic" graph
    expect_success
    expect_stdout_unordered 'graph of 4'{,,,}
}

test_info_env() { # each=ompi4,ompi5 nodes=1
    use_mpi "$1"
    run mpilite --timeout 60 -np 1 "$MPI/basic" info : -np 2 "$MPI/basic" info
    expect_success
    expect_stdout_unordered "ompi_np=1 2 wdir=$PWD host=head argv=info"{,,}
}

test_connect_between_launches_is_explained() {
    use_mpi ompi5
    start mpilite --timeout 60 "$MPI/dynamic" accept
    local server=$PID
    wait_for 30 has_lines 1 . "$JOB_OUT"
    start mpilite --timeout 60 "$MPI/dynamic" dial "$(<"$JOB_OUT")"
    wait_for 30 has_lines 1 "rank 0: it has waited 10 s in MPI_Comm_connect.*start both programs with one mpilite" "$JOB_ERR"
    kill "$PID" "$server"
    finish
    finish "$server"
    expect_stderr
}
