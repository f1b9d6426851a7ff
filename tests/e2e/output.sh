# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# The ranks' output on its way to files and pipes.

piped=(bash -o pipefail -c)
floods='^[^ ]+ [0-9]+ . yes$'

expect_flat_memory() {
    local pid
    for pid in $(pids '^[^ ]+ [0-9]+ . [^ ]*mpilite'); do
        $SANITIZED || (($(peak_kib "$pid") < 16384)) || fail "$(peak_kib "$pid") KiB in $(procs " $pid ")"
    done
}

# Nobody reads the FIFO `stalled` until the test reads descriptor 7.
start_stalled() {
    mkfifo stalled
    exec 7<>stalled
    start sh -c 'exec "$@" >stalled 7>&-' sh "$@"
}

written_by() {
    local pid
    for pid in $(pids "$1"); do grep wchar "/proc/$pid/io"; done
}

# is_blocked N REGEX: there are N such processes, and none has written since the last look.
is_blocked() {
    local before=${written-}
    count_is "$1" "$2" && written=$(written_by "$2") && [[ $written == "$before" ]]
}

test_streams_stay_apart() {
    run mpilite -host localhost,n1 sh -c 'echo out $MPILITE_RANK; echo err $MPILITE_RANK >&2'
    expect_status 0
    expect_stdout_unordered 'out 0' 'out 1'
    expect_equal "$(sort "$ERR" | xargs)" 'err 0 err 1'
}

test_one_rank_keeps_the_order_of_its_streams() {
    local script='for i in $(seq 200); do echo out$i; echo err$i >&2; done'
    run sh -c 'exec "$@" 2>&1' sh mpilite -host n1 sh -c "$script"
    sh -c "$script" 2>&1 | cmp - "$OUT"
    run mpilite --output merge -host n1 sh -c "$script"
    sh -c "$script" 2>&1 | cmp - "$OUT"
    run sh -c 'exec "$@" 2>&1' sh mpilite --tag-output sh -c 'echo err >&2'
    expect_stdout '[1,0]<stderr>:err'
}

test_closed_descriptors() {
    local closed
    for closed in '<&-' '>&-' '2>&-' '<&- >&- 2>&-'; do
        run sh -c "exec \"\$@\" $closed" sh mpilite -host n1,localhost sh -c 'cat && echo a && echo b >&2'
        expect_status 0
    done
}

test_slow_lines_stay_whole() {
    run mpilite -l -host n1,n2 -np 8 sh -c 'printf aa; sleep 1; echo bb'
    expect_success
    expect_stdout_unordered '['{0..7}'] aabb'
}

test_lines_through_stdio_stay_whole() {
    run mpilite -host n1,n2 -np 8 awk \
        'BEGIN { for (i = 0; i < 3000; i++) printf "%d %0297d\n", ENVIRON["MPILITE_RANK"], i }'
    expect_success
    expect_equal "$(awk 'length == 299 && $2 == seen[$1]++ { good++ } END { print good, NR }' "$OUT")" '24000 24000'
}

test_random_writes_arrive_as_whole_lines() { # each=flat,tree,ssh,merged
    local seed=${SEED:-1} rank fd options=() label='' files
    echo "SEED=$seed"
    case $1 in
    tree) options=(--fanout 1 -l) label='\[RANK\] ' ;;
    ssh) options=(--link ssh) ;;
    merged) options=(--merge-stderr-to-stdout) ;;
    esac
    run mpilite "${options[@]}" -host localhost,n1,n2 -np 6 scribble "$seed"
    expect_status 0
    files=('' "$OUT" "$ERR")
    [[ $1 != merged ]] || files[2]=$OUT
    for rank in {0..5}; do
        MPILITE_RANK=$rank scribble "$seed" >"written.$rank.1" 2>"written.$rank.2"
        for fd in 1 2; do
            LC_ALL=C sed -n "s/^${label/RANK/$rank}\($rank\.$fd\.\)/\1/p" "${files[fd]}" | cmp - "written.$rank.$fd"
        done
    done
    expect_equal "$(cat "$OUT" "$ERR" | wc -l)" "$(cat written.* | wc -l)"
}

test_binary_data_is_unchanged() {
    { head -c 3000000 /dev/urandom && head -c 3000000 /dev/zero; } >binary
    run mpilite -host n1 cat binary
    expect_success
    cmp binary "$OUT"
    # Also from one rank among many.
    run mpilite -host n1,n2 -n 1 true : -n 1 cat binary : -n 2 true
    expect_success
    cmp binary "$OUT"
}

test_last_lines_without_newline_do_not_join() {
    run mpilite -host n1,n2 -np 3 printf abc
    expect_success
    printf 'abc\nabc\nabc' | cmp - "$OUT"
}

test_huge_lines() {
    run mpilite -host n1,n2 -np 3 sh -c 'head -c 1000000 /dev/zero | tr "\0" $MPILITE_RANK; echo'
    expect_success
    expect_equal "$(tr -s 012 <"$OUT" | sort | xargs) $(wc -c <"$OUT")" '0 1 2 3000003'
    # Longer ones come in pieces, which never mix and each have a label.
    start mpilite -l -host n1,n2 -np 3 sh -c \
        'head -c 20000000 /dev/zero | tr "\0" $MPILITE_RANK; echo done >&2; exec sleep 60'
    wait_for 30 has_lines 3 'done' "$JOB_ERR"
    expect_flat_memory
    kill -TERM "$PID"
    finish
    expect_equal "$(tr -s 012 <"$OUT" | sort -u | xargs)" '[0] 0 [1] 1 [2] 2'
    expect_equal "$(cut -c 5- "$OUT" | tr -d '\n' | wc -c)" 60000000
}

test_last_words_come_before_the_verdict() {
    run sh -c 'exec "$@" 2>&1' sh mpilite -host n1,n2 -n 1 sleep 60 : -n 1 sh -c 'seq 5000; printf last; exit 3'
    expect_status 3
    expect_stdout {1..5000} last 'mpilite: rank 1 on n2 exited with status 3'
}

test_output_of_a_rank_through_its_own_filter() { # alone
    run mpilite -host n1,n2 bash -c 'exec > >(sort); echo b; echo a'
    expect_success
    expect_stdout_unordered a b a b
}

test_reader_that_leaves_ends_the_job_quietly() {
    run "${piped[@]}" 'mpilite --grace 30 -host n1,localhost -np 4 yes | head -1'
    expect_status 141
    expect_stdout y
    expect_stderr
    expect_within 10
    expect_clean
}

test_late_reader_loses_nothing() {
    # The wait is longer than the grace and the node timeout, neither of which may cut it short.
    run "${piped[@]}" 'mpilite --grace 0.5 --node-timeout 2 -host n1,n2 -np 4 seq 100000 | (sleep 3; wc -l)'
    expect_success
    expect_stdout 400000
}

test_flood_without_reader_then_term() { # kills each=plain,labelled
    local options=()
    [[ $1 == plain ]] || options=(--output 'tag,timestamp')
    start_stalled mpilite "${options[@]}" --grace 1 --fanout 1 -host localhost,n1,n2 -np 6 yes
    wait_for 20 is_blocked 6 "$floods"
    expect_flat_memory
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_within 2.5
    expect_clean
}

test_failure_is_told_while_the_reader_stalls() {
    mkfifo go
    start_stalled mpilite -host n1 -n 2 yes : -n 1 sh -c 'cat go; echo broken >&2; exit 7'
    wait_for 20 is_blocked 2 "$floods"
    : >go
    wait_for 10 count_is 0 "$floods"
    wait_for 10 has_lines 1 mpilite "$JOB_ERR"
    exec 7<&-
    finish
    expect_status 7
    expect_stderr broken 'mpilite: rank 2 on n1 exited with status 7'
}

test_timeout_while_the_reader_stalls() {
    start_stalled mpilite --timeout 1 --grace 0.5 -host n1,n2 yes
    finish
    expect_status 124
    expect_message timeout
}

test_full_disk() {
    run sh -c 'exec "$@" >/dev/full' sh mpilite -host n1,n2 yes
    expect_status 125
    expect_stderr 'mpilite: cannot write stdout: No space left on device'
    # Also when every rank has already succeeded.
    run sh -c 'exec "$@" >/dev/full' sh mpilite -np 2 printf x
    expect_status 125
    expect_message 'No space left'
    run sh -c 'exec "$@" 2>/dev/full' sh mpilite sh -c 'echo a >&2'
    expect_status 125
    run mpilite -outfile /dev/full -np 2 yes
    expect_status 125
    expect_stderr 'mpilite: cannot write /dev/full: No space left on device'
    run prlimit --fsize=100000 mpilite -np 2 yes
    expect_status 125
    expect_stderr 'mpilite: cannot write stdout: File too large'
    expect_equal "$(wc -c <"$OUT")" 100000
}

test_shared_descriptors_keep_their_flags() {
    run "${piped[@]}" ': | { flags() { grep -h flags /proc/self/fdinfo/[03]; } 3>&1 >>flags; flags
        mpilite true; flags; } | cat'
    expect_success
    expect_equal "$(head -n 2 flags)" "$(tail -n 2 flags)"
    # And one that another program has made non-blocking still gets everything.
    run "${piped[@]}" '{ dd oflag=nonblock count=0 status=none; mpilite -np 2 seq 200000; } | (sleep 0.3; wc -l)'
    expect_success
    expect_stdout 400000
}
