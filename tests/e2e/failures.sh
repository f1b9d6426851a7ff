# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Launches that explain themselves, and what --on-failure does.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

logins_to() {
    grep -c "^$1 " "$LOGINS"
}

test_late_hosts_are_grouped_by_cause() {
    local host
    for host in n03 n04 n05 n07; do login_hangs "$host"; done
    login_prints n08 'Password expired. New password:'
    login_hangs n08
    # This one logs in, and hangs where it would run mpilite.
    printf '%s\n' '#!/bin/sh' "sed -u 's/fits() {/& cat >\/dev\/null;/' | sh" >slow
    chmod +x slow
    on_login n09 "SHELL=$PWD/slow"
    run mpilite --start-timeout 3 -host 'n[01-09]' sleep 600
    expect_status 125
    expect_match "$ERR" '^mpilite: n\[03-05,07\]: still logging in after 3 s; the host may be off' \
        '^mpilite: n08: still logging in after 3 s: Password expired. New password:; look for a prompt' \
        '^mpilite: n09: still starting the agent after 3 s; look for a file system that hangs'
    expect_equal "$(wc -l <"$ERR")" 3
    expect_clean
}

test_ranks_that_do_not_start_are_late() {
    on_login n2 "until [ -e $PWD/enter ]; do sleep 0.1; done"
    start mpilite --link tcp --start-timeout 4 --grace 0.1 -host n1,n2 sleep 600
    wait_for 10 count_is 2 '^n1 .*mpilite'
    kill -STOP "$(role_on n1 keeper)"
    touch enter
    finish
    expect_status 125
    expect_message '^mpilite: n1: still starting ranks after 4 s; .*file system that hangs'
    wait_for 5 is_clean
}

test_unknown_words_are_grouped_and_stay_text() {
    on_login ALL 'printf "\033[31m$STANDIN_HOST is drained\n" >&2; exit 1'
    run mpilite -host 'n[1-3]' true
    expect_status 125
    expect_message "^mpilite: n\[1-3\]: cannot log in: .x1[bB]\[31mn. is drained; see that .*'ssh n. true'"
}

test_only_dropped_logins_are_retried() {
    local drop='kex_exchange_identification: Connection closed by remote host'
    login_fails old "$drop"
    login_fails new 'Connection closed by 192.0.2.1 port 22'
    login_fails key 'tester@key: Permission denied (publickey).'
    login_fails pam $'You have no job on this node\nConnection closed by 192.0.2.1 port 22'
    login_fails jump $'tester@gate: Permission denied (publickey).\n'"$drop"
    run mpilite --check -host old,new,key,pam,jump
    expect_status 1
    expect_equal "$(for host in old new key pam jump; do logins_to "$host"; done | xargs)" '4 4 1 1 1'
    expect_match "$OUT" '^old .*MaxStartups'
}

test_retries_take_turns() {
    on_login ALL "flock -n $PWD/server sleep 0.15 || { echo 'kex_exchange_identification: read: reset' >&2; exit 255; }"
    run mpilite -host 'n[1-20]' true
    expect_success
}

test_a_signal_ends_a_launch_that_hangs() {
    login_hangs n2
    start mpilite -host n1,n2 "${WAITER[@]}"
    wait_for 10 has_lines 1 '^up' "$JOB_OUT"
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_stderr
    expect_within 5
    expect_clean
}

test_progress_line() {
    local host
    for host in n2 n4; do on_login "$host" "until [ -e $PWD/$host ]; do sleep 0.1; done"; done
    pty_start mpilite -host 'n[1-4]' true
    pty_expect 'starting: 2/4 nodes, waiting for n[2,4]'
    touch n2
    pty_expect 'starting: 3/4 nodes, waiting for n4'
    touch n4
    pty_finish
    expect_status 0
    expect_equal "$(tr -cd '\n' <"$SCREEN" | wc -c)" 0
    expect_equal "$(sed 's/.*waiting for n4//' "$SCREEN")" $'\r\e[K'
}

test_no_progress_line_in_a_file() {
    login_delays n2 1.5
    run mpilite -host n1,n2 true
    expect_success
}

test_barrier_warning_comes_once_and_ends_nothing() { # limit=90
    mkfifo gate3 gate4
    start mpilite --fanout 1 -host n1:2,n2:2,n3:2 sh -c '
        case $MPILITE_RANK in 3 | 4) cat "gate$MPILITE_RANK";; esac; exec pmi1_client 2'
    holds_for 28 is_quiet_and_running
    wait_for 10 test -s "$JOB_ERR"
    holds_for 2 has_lines 1 . "$JOB_ERR"
    : >gate3
    : >gate4
    finish
    expect_status 0
    expect_stdout 'pmi1 size 6 ok'
    expect_message 'waited 30 s .* for ranks 3-4 on n\[2-3\] \(cat is sleeping( in [a-z_]+)?\); see mpilite --stacks [0-9a-f]{10}$'
}

test_an_agent_says_why_it_leaves() { # kills each=tcp,ssh
    start_waiters 2 --link "$1" -host n1,n2
    kill -TERM "$(role_on n2 agent)"
    finish
    expect_status 125
    expect_message '^mpilite: lost n2 \(rank 1\): .*the agent got SIGTERM; see its system log'
    expect_clean
}

test_heartbeats_go_on_in_a_suspended_job() {
    start_waiters 2 --node-timeout 2 --fanout 1 -host n1,n2
    kill -TSTP "$PID"
    wait_for 10 is_in_state "$PID" T
    holds_for 3 count_is 2 '^n2 .*mpilite'
    kill -CONT "$PID"
    release_waiters 2
}

test_continue_returns_the_first_failure() {
    run mpilite --on-failure continue -host n1,n2,n3 sh -c 'case $MPILITE_RANK in
        0) exit 7 ;;
        1) until grep -q "rank 0" "$0"/*.stderr; do sleep 0.1; done; exit 9 ;;
        2) until grep -q "rank 1" "$0"/*.stderr; do sleep 0.1; done; echo finished ;;
        esac' "$TEST_DIR"
    expect_status 7
    expect_stdout finished
    expect_stderr 'mpilite: rank 0 on n1 exited with status 7' 'mpilite: rank 1 on n2 exited with status 9'
}

test_continue_fails_barriers_that_cannot_complete() { # kills each=rank,node,login
    [[ $1 != login ]] || login_fails n2 'ssh: connect to host n2 port 22: No route to host'
    start mpilite --on-failure continue --timeout 30 -host n1,n2,n3 sh -c '
        if [ "$MPILITE_RANK" = 1 ]; then echo up; exec sleep 600; fi; pmi1_client || echo "barrier failed"'
    [[ $1 == login ]] || wait_for 10 has_lines 1 up "$JOB_OUT"
    [[ $1 != rank ]] || kill -KILL "$(pids '^n2 [0-9]+ . sleep 600')"
    [[ $1 != node ]] || kill -KILL "$(role_on n2 agent)"
    finish
    if [[ $1 == rank ]]; then expect_status 137; else expect_status 125; fi
    expect_equal "$(grep -c 'barrier failed' "$OUT")" 2
    expect_equal "$(grep -c '^mpilite: .*n2' "$ERR")" 1
    expect_clean
}

test_restarts_are_counted() {
    local rank='echo "$MPILITE_RESTART $MPILITE_SIZE"; [ "$MPILITE_RESTART" = "$0" ] || exit $((10 + MPILITE_RESTART))'
    run mpilite --on-failure restart -host n1 sh -c "$rank" never
    expect_status 13
    expect_stdout '0 1' '1 1' '2 1' '3 1'
    expect_match "$ERR" '^mpilite: restarting \(3 of 3\)$'
    run mpilite --on-failure restart --restarts 1 -host n1 sh -c "$rank" never
    expect_status 11
    expect_equal "$(tail -n 1 "$ERR")" 'mpilite: no restart is left (--restarts 1)'
    run mpilite --on-failure restart -host n1 sh -c "$rank" 1
    expect_status 0
    expect_stderr 'mpilite: rank 0 on n1 exited with status 10' 'mpilite: restarting (1 of 3)'
    run mpilite -host n1 sh -c "$rank" 0
    expect_success
    expect_clean
}

test_a_restart_reads_its_input_again() {
    local rank='echo "$MPILITE_RESTART:$(cat)"; [ "$MPILITE_RESTART" = 1 ]'
    echo text >input
    run mpilite --on-failure restart -host n1 sh -c "$rank" <input
    expect_status 0
    expect_stdout 0:text 1:text
    { read -rn 2 && run mpilite --on-failure restart -host n1 sh -c "$rank"; } <input
    expect_stdout 0:xt 1:xt
    run mpilite --on-failure restart -host n1 sh -c "$rank" < <(cat input)
    expect_status 0
    expect_stdout 0:text 1:text
}

test_a_restart_reads_on_in_a_pipe_after_what_it_has_kept() {
    head -c 20M /dev/urandom >input
    run mpilite --on-failure restart -host n1 sh -c '[ $MPILITE_RESTART = 2 ] || { head -c 3M >/dev/null; exit 1; }
        exec cksum' < <(cat input)
    expect_status 0
    expect_stdout "$(cksum <input)"
}

test_no_restart_after_more_of_a_pipe_than_is_kept() { # each=32,33,200
    run mpilite --on-failure restart -host n1 sh -c 'wc -c; [ $MPILITE_RESTART = 1 ]' < <(head -c "$1M" /dev/zero)
    if (($1 == 32)); then
        expect_status 0
        expect_stdout $((32 << 20)){,}
    else
        expect_status 1
        expect_stdout $(($1 << 20))
        expect_match "$ERR" '^mpilite: cannot start again: more than 32 MiB have come from the pipe on stdin'
    fi
}

test_restart_takes_spares_first_then_crowds() { # kills
    start_waiters 4 --on-failure restart --node-timeout 2 --grace 0.1 -host n1:2,n2:2,n3:1
    login_fails n1 'No route to host'
    kill -KILL "$(role_on n1 agent)"
    wait_for 20 has_lines 4 '^up .* 1$' "$JOB_OUT"
    touch go
    finish
    expect_status 0
    expect_equal "$(awk '$4 == 1 { print $2, $3 }' "$OUT" | sort | xargs)" '0 n3 1 n2 2 n2 3 n2'
    expect_equal "$(logins_to n1)" 2
    expect_clean
}

test_restart_leaves_out_hosts_that_are_down() {
    login_fails n1 'ssh: connect to host n1 port 22: No route to host'
    login_fails n3 'ssh: connect to host n3 port 22: No route to host'
    run mpilite --on-failure restart --restarts 1 -np 2 -host 'n[1-4]' sh -c 'echo "$MPILITE_HOST $MPILITE_RESTART"'
    expect_status 0
    expect_stdout_unordered 'n2 0' 'n4 0'
    run mpilite --on-failure restart -host n1,n3 true
    expect_status 125
    expect_match "$ERR" '^mpilite: n\[1,3\]: cannot log in' '^mpilite: cannot start again: every host is lost$'
    expect_clean
}

test_no_restart_after_a_signal() { # each=TERM,INT,HUP
    start_waiters 2 --on-failure restart -host n1,n2
    kill "-$1" "$PID"
    finish
    expect_status $((128 + $(kill -l "$1")))
    expect_stderr
    expect_equal "$(wc -l <"$LOGINS")" 2
}

test_no_restart_after_the_timeout() {
    run mpilite --on-failure restart --timeout 2 -host n1 sleep 600
    expect_status 124
    expect_message 'ran out of its 2 s'
    expect_equal "$(wc -l <"$LOGINS")" 1
}

test_the_wait_before_a_restart_can_be_ended() { # kills each=signal,timeout
    local options=()
    [[ $1 == signal ]] || options=(--timeout 5)
    start_waiters 2 --on-failure restart "${options[@]}" -host n1,n2
    kill -KILL "$(role_on n2 agent)"
    wait_for 10 has_lines 1 'restarting \(1 of 3\) in [12][0-9] s' "$JOB_ERR"
    [[ $1 == timeout ]] || kill -TERM "$PID"
    finish
    if [[ $1 == signal ]]; then expect_status 143; else expect_status 124; fi
    expect_within 8
    expect_equal "$(wc -l <"$LOGINS")" 2
    expect_clean
}

test_job_that_is_stopped_before_a_restart_goes_on() { # kills each=TSTP-CONT,STOP-CONT,STOP-resume,TSTP-TERM
    start_waiters 2 --on-failure restart --node-timeout 1 --grace 0.5 -host n1,n2
    kill "-${1%-*}" "$PID"
    wait_for 10 all_stopped '^n[12] .* waiter$'
    kill -KILL "$(role_on n2 agent)"
    wait_for 10 none_on 'n1|n2'
    touch go
    # Beyond the wait for the lost node.
    holds_for 3 is_in_state "$PID" T
    if [[ $1 == *resume ]]; then mpilite --resume "$PID"; else kill "-${1#*-}" "$PID"; fi
    wait_for 10 is_clean
    finish
    if [[ $1 == *TERM ]]; then
        expect_status 143
    else
        expect_status 0
        expect_match "$OUT" '^up 1 n2 1$' '^done 1$'
    fi
}

test_no_restart_for_a_missing_program() {
    run mpilite --on-failure restart -host n1 ./missing
    expect_status 127
    expect_message 'n1.*missing'
}
