# shellcheck shell=bash
# What an MPI program sees when a rank dies or a node is lost.

test_call_fails_when_its_peer_dies() { # each=send,recv
    use_mpi ompi5
    local hosts
    # The victim is the last rank: on another node than rank 0, and on the same one.
    for hosts in n1:2,n2 n1,n2,n1; do
        run mpilite --on-failure continue -host "$hosts" "$MPI/peer_dies" "$1"
        expect_status 137
        expect_stdout_unordered 'victim ready' "$1: proc failed" 'survivors 2 sum 3'
        expect_match "$ERR" '^mpilite: rank 2 on n[12] .*KILL'
    done
}

test_call_fails_when_its_peer_loses_power() { # each=send,recv
    use_mpi ompi5
    start mpilite --on-failure continue --node-timeout 3 -host n1:2,n2 "$MPI/peer_dies" "$1" wait
    wait_for 40 has_lines 1 '^victim ready' "$JOB_OUT"
    lab poweroff n2
    finish
    expect_status 125
    expect_stdout 'victim ready' "$1: proc failed" 'survivors 2 sum 3'
    expect_match "$ERR" '^mpilite: .*n2'
}

test_master_outlives_a_worker_and_a_node() { # nodes=3
    use_mpi ompi5
    # The worker on n3 is another program, which never answers, so the master cannot finish before the power fails.
    start mpilite --on-failure continue --node-timeout 3 -hosts n1,n2:3,n3 \
        -n 4 "$MPI/master_worker" 2 : -n 1 "$MPI/basic" sleep
    wait_for 40 has_lines 1 '^mpilite: rank 2 on n2 was killed' "$JOB_ERR"
    lab poweroff n3
    finish
    expect_status 137
    expect_match "$OUT" '^worker 2 is lost; batch 1 goes' '^worker 4 is lost; batch 3 goes' \
        '^total 800020000, with 3 of 5 ranks left$'
    expect_equal "$(grep -c 'finished batch' "$OUT")" 40
}

test_open_mpi_job_is_suspended_and_killed() {
    use_mpi ompi5
    local ranks=" [A-Za-z] $MPI/iterate" steps
    start mpilite -host n1:2,n2 "$MPI/iterate" 100000 20
    wait_for 40 has_lines 1 '^step' "$JOB_OUT"
    kill -TSTP "$PID"
    wait_for 10 all_stopped "$ranks"
    count_is 3 "$ranks"
    steps=$(grep -c '^step' "$JOB_OUT")
    kill -CONT "$PID"
    wait_for 20 has_lines $((steps + 5)) '^step' "$JOB_OUT"
    [[ $(stray_files) == *sm_segment* ]]
    kill -KILL "$PID"
    finish
    wait_for 15 is_clean
}

test_open_mpi_job_ends_when_a_node_is_cut_off() {
    use_mpi ompi4
    start mpilite --node-timeout 3 -host n1,n2:2 "$MPI/iterate" 100000 20
    wait_for 40 has_lines 1 '^step' "$JOB_OUT"
    lab cut n2
    finish
    expect_status 125
    expect_match "$ERR" '^mpilite: .*n2'
    wait_for 15 is_clean
}
