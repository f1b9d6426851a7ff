# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# Sets that are taken while a job runs, and what a restart begins with.
# shellcheck source=tests/lib/results.sh
source "$SOURCE/tests/lib/results.sh"

# Prints "up", and waits for the file `go` in $0.
WAIT='echo up; until [ -e "$0/go" ]; do sleep 0.02; done'
# Waits until both ranks of the attempt have come here.
MEET='touch "$0/met.$MPILITE_RESTART.$MPILITE_RANK"; until [ -e "$0/met.$MPILITE_RESTART.$((1 - MPILITE_RANK))" ]; do sleep 0.02; done'

sets() {
    jq -c "select(.event == \"fetch\" and (.last | not)) | $1" events
}

has_sets() {
    [[ -e events ]] && (($(sets .error | grep -c null) >= $1))
}

test_restart_begins_with_the_last_set() { # disk each=default,here,hosts,ship
    local -A words=([default]='' [here]='--fetch .' [hosts]='--fetch out/%h' [ship]='--ship')
    mkdir case
    echo input | tee case/{kept,changed,removed} >/dev/null
    # shellcheck disable=SC2086 # it holds several words
    run mpilite --on-failure restart ${words[$1]} -l -host n1,n2 --stage case sh -c '
        [ $MPILITE_RESTART != 2 ] || exec grep -R . case
        echo $MPILITE_RANK >>case/own
        case $MPILITE_RESTART$MPILITE_RANK in
        00) echo new >case/changed; rm case/removed; mkdir case/sub; echo 1 >case/sub/step.1 ;;
        11) mv case/sub/step.1 case/sub/step.2; ln -s kept case/link ;;
        esac; '"$MEET; exit 1" "$PWD"
    expect_status 0
    expect_stdout_unordered '['{0,1}'] case/'{kept:input,link:input,changed:new,sub/step.2:1} '[0] case/own:0'{,} '[1] case/own:1'{,}
    [[ $1 != here ]] || expect_tree case changed kept link own.n1 own.n2 removed sub sub/step.2
    expect_clean
}

test_each_version_follows_its_ranks() { # each=spare,crowded
    local hosts=n1,n2,n3
    [[ $1 == spare ]] || hosts=n1,n2
    touch input
    on_login n1 "[ ! -e '$PWD/met.0.0' ] || exit 255"
    run mpilite --on-failure restart -l -np 2 -host "$hosts" --stage input --fetch out sh -c '
        [ $MPILITE_RESTART = 0 ] || { echo $MPILITE_HOST $(cat own); exit; }
        echo $MPILITE_RANK >own; '"$MEET; exit 1" "$PWD"
    expect_status 0
    if [[ $1 == spare ]]; then
        expect_stdout_unordered '[0] n3 0' '[1] n2 1'
    else
        expect_stdout_unordered '[0] n2 0' '[1] n2 0'
        expect_match "$ERR" 'a host now runs ranks that had different versions of own'
    fi
}

test_restart_gets_what_was_written_beside_shipped_files() {
    run mpilite --on-failure restart --ship --fetch out -host n1 sh -c 'echo $MPILITE_RESTART >>$MPILITE_SHIP_ROOT/log
        [ $MPILITE_RESTART = 1 ]'
    expect_status 0
    expect_file out/mpilite-shipped/log 0 1
}

test_result_that_has_gone_from_the_head_is_named() {
    touch input
    start mpilite --on-failure restart -host n1 --stage input --fetch out sh -c "[ \$MPILITE_RESTART = 0 ] || exec ls; touch a b; $WAIT; exit 1" "$PWD"
    wait_for 20 has_lines 1 up "$JOB_OUT"
    mpilite --fetch-now
    rm out/a
    touch go
    finish
    expect_status 0
    expect_stdout up b input
    expect_match "$ERR" 'something else has changed or removed out/a since the last fetch'
}

test_fetch_now_brings_only_what_has_changed() { # disk
    touch input
    mkfifo orders
    start mpilite --events events -host n1 --stage input --fetch out sh -c 'while read -r order; do eval "$order"; echo done; done <"$0/orders"' "$PWD"
    local orders order done=0
    exec {orders}>orders
    for order in 'seq 100000 >large; echo 1 >log; touch temporary' 'echo 2 >>log; rm temporary' :; do
        echo "$order" >&"$orders"
        wait_for 20 has_lines $((++done)) '^done' "$JOB_OUT"
        mpilite --fetch-now
    done
    expect_tree out large log
    expect_file out/log 1 2
    exec {orders}>&-
    finish
    expect_success
    expect_equal "$(sets .files | xargs)" '3 1 0'
    expect_clean
}

test_input_that_is_removed_and_written_again_takes_its_name() {
    echo 0 >input
    run mpilite -host n1 --stage input --fetch . sh -c 'for order in "echo 1 >input" "rm input"; do
        eval "$order"; "$MPILITE" --fetch-now; done; echo 2 >input'
    expect_success
    expect_tree . input
    expect_file input 2
}

test_write_through_a_mapping_between_two_sets_is_seen() { # disk
    printf 0 >counter
    start mpilite -host n1 --stage counter --fetch out python3 -c 'import mmap, os, sys, time
file = open("counter", "r+b")
page = mmap.mmap(file.fileno(), 1)
for digit in "123":
    page[0] = ord(digit)
    print("up", flush=True)
    while not os.path.exists(sys.argv[1] + digit): time.sleep(0.02)' "$PWD/go"
    local digit
    for digit in 1 2 3; do
        wait_for 20 has_lines "$digit" up "$JOB_OUT"
        mpilite --fetch-now
        expect_equal "$(<out/counter)" "$digit"
        touch "go$digit"
    done
    finish
    expect_success
}

test_fetch_now_says_why_not() {
    start mpilite -host n1 sh -c "$WAIT" "$PWD"
    wait_for 20 has_lines 1 up "$JOB_OUT"
    run mpilite --fetch-now
    expect_status 1
    expect_message 'it has no files to fetch'
    touch go
    finish
}

test_fetch_now_leaves_a_suspended_job_suspended() {
    touch input
    start mpilite -host n1 --stage input --fetch out sh -c "touch file; $WAIT" "$PWD"
    wait_for 20 has_lines 1 up "$JOB_OUT"
    mpilite --suspend
    mpilite --fetch-now
    expect_tree out file
    holds_for 0.3 all_stopped '^n1 [0-9]+ . sh -c touch'
    touch go
    mpilite --resume
    finish
    expect_success
}

# The ranks pass a count back and forth, and each notes it. At any one instant their notes differ by 1 at most.
test_set_is_of_one_instant() { # each=star,tree
    touch input
    mkfifo to.0 to.1
    start mpilite --fanout "$([[ $1 == star ]] && echo 2 || echo 1)" --fetch-every 0.05 --events events -host n1,n2 --stage input --fetch out bash -c '
        exec 3<>"$0/to.$MPILITE_RANK" 4<>"$0/to.$((1 - MPILITE_RANK))"; ((MPILITE_RANK)) || { head -c 5M /dev/zero >large; echo 0 >&4; }
        while read -r count <&3; do echo $count >>notes.$MPILITE_RANK; ((MPILITE_RANK)) || touch large; echo $((count + 1)) >&4; done' "$PWD"
    wait_for 20 test -s out/notes.0 -a -s out/notes.1
    local apart
    for _ in 1 2 3 4 5; do
        wait_for 20 has_sets $(($(sets . | wc -l) + 1))
        mpilite --suspend && mpilite --fetch-now
        apart=$(($(tail -n 1 out/notes.0) - $(tail -n 1 out/notes.1)))
        expect_equal "${apart#-}" 1
        mpilite --resume
    done
    kill "$PID"
    finish
    expect_status 143
    expect_stderr
    expect_clean
}

test_ranks_stand_still_while_a_set_arrives_and_no_time_limit_counts_that() {
    stalling_shell
    start mpilite --timeout 3 --stall-timeout 2 --fetch-every 0.5 --events events -host n1 --stage input --fetch out \
        sh -c 'head -c 10M /dev/zero >new; mv new big; '"$WAIT" "$PWD"
    wait_for 20 test -e stalled
    holds_for 3.5 all_stopped '^n1 [0-9]+ . sh -c head'
    touch go
    finish
    expect_success
    expect_tree out big
    expect_equal "$(sets '.paused_seconds > 3' | grep -c true)" 1
}

test_sets_do_not_hide_a_stall() {
    touch input
    run mpilite --stall-timeout 1 --fetch-every 0.2 -host n1 --stage input sleep 600
    expect_status 124
}

test_signal_cuts_a_set_short_and_the_last_one_has_it_all() {
    stalling_shell
    start mpilite --fetch-every 0.2 -host n1 --stage input --fetch out \
        sh -c 'head -c 10M /dev/zero >big; trap "echo >saved; exit" TERM; while sleep 0.02; do :; done'
    wait_for 20 has_partial_file
    kill "$PID"
    wait_for 20 count_is 0 '^n1 [0-9]+ . sh -c head'
    touch go
    finish
    expect_status 143
    expect_no_match "$ERR" '^mpilite'
    expect_equal "$(stat -c %s out/big)" $((10 << 20))
    expect_tree out big saved
    expect_clean
}

test_set_that_cannot_be_stored_is_made_up_for() {
    touch input
    start mpilite -host n1 --stage input --fetch out sh -c "touch file; $WAIT" "$PWD"
    wait_for 20 has_lines 1 up "$JOB_OUT"
    chmod 555 out
    run mpilite --fetch-now
    expect_status 1
    expect_message 'n1: cannot write out: Permission denied'
    chmod 755 out
    touch go
    finish
    expect_status 0
    expect_message 'could not fetch the files while the job runs: n1: cannot write out'
    expect_tree out file
}

test_lost_node_costs_only_the_work_since_the_last_set() { # kills each=plain,queue
    local queue=()
    [[ $1 == plain ]] || queue=(--queue)
    touch input
    start mpilite "${queue[@]}" --on-failure restart --grace 0.1 --node-timeout 1 -host n1,n2 --stage input --fetch out sh -c '
        [ $MPILITE_RESTART = 0 ] || exec cat part.0 part.1
        echo 1 >part.$MPILITE_RANK; '"$WAIT"'; echo 2 >part.$MPILITE_RANK; echo up; exec sleep 600' "$PWD"
    wait_for 20 has_lines 2 up "$JOB_OUT"
    mpilite --fetch-now
    touch go
    wait_for 20 has_lines 4 up "$JOB_OUT"
    kill -KILL "$(role_on n2 agent)"
    finish
    expect_status 0
    expect_stdout up up up up 1 1 1 1
    mpilite --recover out -host n2
    expect_file <(cat out/mpilite-*-0/n?/part.?) 2 2
}

test_node_that_joins_for_a_spawn_gets_the_last_set() {
    use_mpi ompi4
    printf '#!/bin/bash\n[ $MPILITE_HOST = n2 ] && cat file || { echo written >file; "$MPILITE" --fetch-now; }\nexec -a ./app ./dynamic "$@"\n' >app
    chmod +x app
    run mpilite --mca btl_tcp_if_include lo -host n1,n2 -np 1 --stage "$MPI/dynamic" --fetch out ./app spawn 1 n2
    expect_success
    expect_match "$OUT" '^written$'
}
