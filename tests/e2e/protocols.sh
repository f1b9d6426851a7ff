# shellcheck shell=bash disable=SC2016 # the ranks expand what is quoted
# PMI-1, PMI-2 and PMIx as a rank meets them, also a rank that gets them wrong.

PMIX_CLIENT=$SOURCE/tests/mpi/pmix_client

test_libpmi2() {
    run mpilite --fanout 1 -hosts n1:2,n2 -n 2 pmi2_client : -n 1 pmi2_client
    expect_success
    expect_stdout_unordered 'pmi2 rank '{'0 of 3 appnum 0','1 of 3 appnum 0','2 of 3 appnum 1'}' mapping (vector,(0,1,2),(1,1,1))'
    run mpilite -host n1,n2 pmi2_client abort
    expect_status 1
    expect_match "$ERR" '^mpilite: rank 1 on n2 called MPI_Abort'
}

test_open_mpi_through_a_deep_tree() {
    use_mpi ompi4
    run mpilite --fanout 1 -host n1,n2,n3:2 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 1 1 2 2
    expect_match "$LOGINS" '^n3 n2 '
}

# Without a first fence, rank 0 asks for rank 2's address while n1 still tries to reach n2 in vain.
test_fetch_from_a_node_that_the_head_takes_over() { # limit=25
    use_mpi ompi4
    on_login n2 'if [ "$STANDIN_FROM" = n1 ]; then until [ -e "$TEST_DIR/asked" ]; do sleep 0.05; done; exit 255; fi'
    local get='0000004e 00000001 04 00000001 0000002b NAMESPACE 00000001 00000002 00000001 000f 0000000000000000'
    start mpilite --fanout 1 -host localhost,n1,n2 bash -c '
        namespace=$(printf "%s\0" "$PMIX_NAMESPACE" | od -An -v -tx1 | tr -d " \n")
        [[ $PMIX_RANK != 0 ]] || "$0" "${1/NAMESPACE/$namespace}" "00000005 00000001 05"' "$PMIX_CLIENT" "$get"
    wait_for 10 has_lines 1 '^0$' "$JOB_OUT"
    wait_for 10 count_is 1 'head -c 24'
    touch "$TEST_DIR/asked"
    finish
    expect_success
    expect_stdout 0 -46 0
}

test_two_programs_in_turn() {
    use_mpi ompi4
    run mpilite -host n1,n2 sh -c '"$0" allreduce && "$0" allreduce' "$MPI/basic"
    expect_success
    expect_stdout_unordered 'rank '{0,1,0,1}' of 2 sum 3 local 1'
}

test_open_mpi_rank_that_leaves_early() { # kills
    use_mpi ompi4
    run mpilite -host n1,n2 "$MPI/basic" nofinalize
    expect_status 1
    expect_match "$ERR" '^mpilite: rank 1 on n2 .*MPI_Finalize'
    run mpilite -host n1,n2 -n 1 "$MPI/basic" allreduce : -n 1 true
    expect_status 1
    expect_match "$ERR" '^mpilite: rank 1 on n2 .*MPI_Init'
    expect_clean
}

# As MPICH 5 does, rank 0 begins and then waits where mpilite cannot see it. Rank 1 exits with $2, first or last.
SKIPPER='await() { until grep -qs "$1" events; do sleep 0.02; done; }
    if [[ $PMI_RANK == 1 ]]; then [[ $1 == first ]] || until [[ -e begun ]]; do sleep 0.02; done; exit "$2"; fi
    [[ $1 == last ]] || await \"exit\"
    echo cmd=init pmi_version=1 >&"$PMI_FD"; read -r <&"$PMI_FD"; touch begun
    until [[ -e go ]]; do sleep 0.02; done
    echo cmd=finalize >&"$PMI_FD"; read -r <&"$PMI_FD"; echo finished'

test_rank_that_never_begins() { # kills each=first,last
    local hosts
    for hosts in localhost:2 n1:2 n1,n2 n1,localhost; do
        rm -f begun events
        run mpilite --timeout 10 --events events --fanout 1 -host "$hosts" bash -c "$SKIPPER" - "$1" 0
        expect_status 1
        expect_message '^mpilite: rank 1 on .*MPI_Init'
    done
    rm -f begun
    run mpilite --timeout 10 --events events -host n1,n2 bash -c "$SKIPPER" - last 7
    expect_status 7
    expect_message 'rank 1 on n2 exited with status 7'
}

test_rank_that_never_begins_under_continue() { # each=first,last
    start mpilite --on-failure continue --events events -host n1,n2 bash -c "$SKIPPER" - "$1" 0
    wait_for 10 test -s "$JOB_ERR"
    touch go
    finish
    expect_status 1
    expect_stdout finished
    expect_message '^mpilite: rank 1 on n2 .*MPI_Init'
}

# As MVAPICH sends its internal errors.
test_abort_with_a_message_of_many_lines() {
    printf '%s\n' 'cmd=abort exitcode=7 message=error stack:' 'MPI_Send(count=1) failed' >request
    run mpilite -host n1 bash -c 'cat request >&"$PMI_FD"; exec sleep 60'
    expect_status 7
    expect_message 'rank 0 on n1 called MPI_Abort with code 7'
}

test_unknown_requests_get_an_error() {
    run mpilite -v -host n1 bash -c 'exec <&"$PMI_FD"
        echo cmd=dance >&0; head -n 1
        echo cmd=init pmi_version=2 pmi_subversion=0 >&0; read -r
        printf "9     cmd=ring;" >&0; head -c 52; echo
        printf "13    cmd=finalize;" >&0; read -rN 33
        "$0" "00000005 00000001 63" "00000005 00000001 05"' "$PMIX_CLIENT"
    expect_status 0
    expect_stdout 'cmd=error rc=1 msg=unknown_command' '    46cmd=ring-response;rc=1;errmsg=unknown command;' 0 -47 0
    expect_match "$ERR" "n1: rank 0: unknown PMI-1 command 'dance'" "n1: rank 0: unknown PMI-2 command 'ring'" \
        'n1: rank 0: unsupported PMIx command 99'
}

# expect_cut_off CODE REASON: rank 0 runs the code and loses its connection, and its agent goes on serving rank 1.
expect_cut_off() {
    rm -f cut
    run mpilite --on-failure continue -host n1:2 bash -c '
        if [[ $PMI_RANK == 0 ]]; then trap "" PIPE; eval "$1" 2>/dev/null; touch cut; exit; fi
        until [[ -e cut ]]; do sleep 0.02; done
        echo cmd=get_appnum >&"$PMI_FD"; head -n 1 <&"$PMI_FD"' "$PMIX_CLIENT" "$1"
    expect_match "$OUT" '^cmd=appnum rc=0'
    expect_match "$ERR" "^mpilite: n1: warning: closed the PMIx? connection of rank 0: .*$2"
}

test_malformed_requests_end_only_their_connection() {
    local send='>&"$PMI_FD"; cat <&"$PMI_FD"' second='cmd=init pmi_version=2\n'
    expect_cut_off "echo nonsense $send" 'has no command'
    expect_cut_off "printf 'cmd=\\0\\n' $send" 'not text'
    expect_cut_off "printf %070000d 0 $send" 'longer than 64 KiB'
    expect_cut_off "printf '${second}999999' $send" 'above 64 KiB'
    expect_cut_off '"$0" "00000006 00000001 03 ff" "00000005 00000001 05"' malformed
    expect_match "$OUT" '^-20$' '^closed$'
    expect_cut_off '"$0" "7fffffff 00"' 'longer than 4 MiB'
}

# One write of 1,000 requests, whose replies come to 60 MB.
test_replies_wait_for_a_rank_that_does_not_read() {
    printf 'cmd=put key=k value=%060000d\n' 0 >put
    printf 'cmd=get key=k\n%.0s' {1..1000} >gets
    start mpilite -n 1 bash -c 'exec <&"$PMI_FD"
        cat put >&0; read -r
        cat gets >&0; read -r; echo asked
        until [[ -e go ]]; do sleep 0.02; done
        head -n 999 | grep -c "^cmd=get_result rc=0"'
    wait_for 10 has_lines 1 '^asked$' "$JOB_OUT"
    local pid count=0
    for pid in $(pids '^[^ ]+ [0-9]+ . [^ ]*mpilite'); do
        $SANITIZED || (($(peak_kib "$pid") < 16384)) || fail "$(peak_kib "$pid") KiB in $(procs " $pid ")"
        count=$((count + 1))
    done
    expect_equal "$count" 3
    touch go
    finish
    expect_success
    expect_stdout asked 999
}

# A child keeps the socket open, so the replies stay unsent when the rank has gone.
test_abort_behind_unread_replies() { # kills
    printf 'cmd=put key=k value=%060000d\n' 0 >requests
    printf 'cmd=get key=k\n%.0s' {1..1000} >>requests
    echo 'cmd=abort exitcode=7' >>requests
    run mpilite -n 1 bash -c 'sleep 60 & cat requests >&"$PMI_FD"'
    expect_status 7
    expect_message 'called MPI_Abort with code 7'
}
