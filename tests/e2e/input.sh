# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Stdin from files and pipes.

has_read() {
    (($(awk '$1 == "pos:" { print $2 }' "/proc/$PID/fdinfo/0") >= $1))
}

test_stdin_goes_to_chosen_ranks() {
    local choice
    seq 50000 >input
    for choice in '=1000' '--stdin 2=0010' '-s 0,2-3=1011' '--stdin all=1111' '--stdin none=0000'; do
        # shellcheck disable=SC2086
        run mpilite ${choice%=*} -l --fanout 1 -host localhost,n1,n2,n1 \
            sh -c 'cmp -s - input && echo 1 || echo 0' <input
        expect_success
        expect_equal "$(sort "$OUT" | cut -c 5- | tr -d '\n')" "${choice#*=}"
    done
}

test_large_input_waits_for_its_reader() {
    local pid
    head -c 1000000 /dev/urandom >piece
    for _ in {1..100}; do cat piece; done >input
    mkfifo go
    start mpilite -host n1 sh -c 'cat go; cksum; cat go' <input
    wait_for 10 has_read 1
    holds_for 1 not has_read 1000000
    : >go
    wait_for 40 test -s "$JOB_OUT"
    for pid in $(pids '^[^ ]+ [0-9]+ . [^ ]*mpilite'); do
        $SANITIZED || (($(peak_kib "$pid") < 8192)) || fail "$(peak_kib "$pid") KiB in $(procs " $pid ")"
    done
    : >go
    finish
    expect_success
    expect_stdout "$(cksum <input)"
}

test_slowest_reader_sets_the_pace() {
    head -c 5000000 /dev/urandom >input
    mkfifo go
    start mpilite --stdin all -host n1,n2,n2 -n 1 cksum : -n 1 sh -c 'cat go; cksum' : -n 1 head -c 0 <input
    wait_for 10 has_read 1
    holds_for 1 not has_read 1000000
    : >go
    finish
    expect_success
    expect_stdout "$(cksum <input)" "$(cksum <input)"
}

test_filter_in_a_pipeline() { # each=auto,ssh
    head -c 10000000 /dev/urandom >input
    run bash -o pipefail -c "cat input | mpilite --link $1 -host n1 cat | cmp - input"
    expect_success
}

test_dialogue_through_pipes() {
    local answer
    coproc mpilite -host n1,n2 sh -c 'while read -r word; do echo "got $word"; done'
    for word in one two; do
        echo "$word" >&"${COPROC[1]}"
        read -r -t 10 -u "${COPROC[0]}" answer
        expect_equal "$answer" "got $word"
    done
    local pid=$COPROC_PID keys=${COPROC[1]}
    exec {keys}>&-
    wait "$pid"
}

test_stdin_none_leaves_a_loop_its_input() {
    run sh -c 'seq 3 | while read i; do mpilite -host n1 --stdin none echo $i; done'
    expect_success
    expect_stdout 1 2 3
}

test_unread_input_does_not_hold_the_job() {
    run mpilite -host n1,n2 head -c 3 </dev/zero
    expect_success
    mkfifo silent
    run mpilite -host n1,n2 true <>silent
    expect_success
}

test_input_is_not_drained_for_a_rank_that_closed_it() {
    truncate -s 1G input
    start mpilite -host n1 sh -c 'exec <&-; echo closed; exec sleep 60' <input
    wait_for 10 test -s "$JOB_OUT"
    holds_for 1 not has_read 1000000
    kill -TERM "$PID"
    finish
    expect_status 143
}

test_unreadable_input() {
    run mpilite cat <.
    expect_status 0
    expect_stderr 'mpilite: cannot read stdin: Is a directory'
    # As nohup leaves it.
    run mpilite cat 0>/dev/null
    expect_success
}
