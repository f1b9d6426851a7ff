# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Under --on-failure restart, no old rank runs beside a new one: not even its handler of SIGTERM.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

# start_savers COUNT OPTION...: ranks write "ATTEMPT start HOST" to `log`, and at SIGTERM "ATTEMPT save HOST".
start_savers() {
    start mpilite --on-failure restart --node-timeout 2 --start-timeout 6 --grace 0.5 --link tcp -np "$@" bash -c '
        note() { echo "$MPILITE_RESTART $1 $MPILITE_HOST" >>log; }
        trap "note save; exit" TERM; note start
        until [ -e go ]; do sleep 0.2 & wait; done'
    wait_for 30 has_lines "$1" '^0 start' log
}

expect_one_copy() {
    touch go
    finish
    expect_status 0
    expect_equal "$(sed -n '/^1 start/,$p' log | grep '^0 ' || true)" ''
    expect_clean
}

drop_output_of() {
    AS=root on "$1" nft 'table inet mute { chain out { type filter hook output priority 0; policy drop; }; }'
}

ranks_stand_still_on() {
    all_stopped "^$1 [0-9]+ . bash -c"
}

test_a_node_that_hears_but_cannot_send_ends_its_ranks_in_time() { # nodes=3
    start_savers 2 -host 'n[1-3]'
    drop_output_of n2
    wait_for 4 has_lines 1 '^0 save n2$' log
    wait_for 30 has_lines 2 '^1 start' log
    none_on n2
    expect_one_copy
}

# The head's beats, and its order to end, wait in n2's sockets.
test_a_node_that_thaws_after_a_restart_runs_no_handler() { # nodes=3
    local frozen
    start_savers 2 -host 'n[1-3]'
    mapfile -t frozen < <(role_on n2 agent && role_on n2 keeper)
    kill -STOP "${frozen[@]}"
    kill -KILL "$(pids '^n1 [0-9]+ . bash -c')"
    wait_for 30 has_lines 2 '^1 start' log
    # The agent has read what waited for it before its keeper can act by itself.
    kill -CONT "${frozen[0]}"
    wait_for 10 count_is 0 "^n2 (${frozen[0]}|${frozen[1]}) "
    wait_for 10 count_is 1 '^n2 [0-9]+ . bash -c'
    expect_one_copy
}

# The nodes take the head for frozen, but it gives n1 up as it thaws.
test_ranks_that_were_held_for_the_head_are_killed_unwoken() { # nodes=4
    start_savers 2 --fanout 1 -host 'n[1-4]'
    lab freeze head
    wait_for 6 ranks_stand_still_on n2
    lab cut n1
    lab thaw head
    wait_for 30 has_lines 2 '^1 start' log
    expect_no_match log save
    lab mend n1
    expect_one_copy
}

test_a_lease_that_has_run_out_is_renewed_by_a_head_that_thaws() {
    start_savers 2 --fanout 1 -host n1,n2
    lab freeze head
    wait_for 6 ranks_stand_still_on n2
    holds_for 2 ranks_stand_still_on n2
    kill -TERM "$PID"
    lab thaw head
    finish
    expect_status 143
    expect_stderr
    expect_match log '^0 save n1$' '^0 save n2$'
}

# Behind a full window, the node's kernel soon asks the head's only once in many seconds.
test_a_frozen_head_that_holds_up_output_and_then_loses_power() {
    AS=root on head sysctl -qw net.ipv4.tcp_rmem='4096 4096 4096'
    start mpilite --node-timeout 2 --start-timeout 6 --grace 0.5 --link tcp -host n1 sh -c 'echo up; until [ -e go ]; do sleep 0.1; done; exec yes'
    wait_for 30 has_lines 1 up "$JOB_OUT"
    lab freeze head
    touch go
    wait_for 6 all_stopped '^n1 [0-9]+ . yes'
    holds_for 6 all_stopped '^n1 [0-9]+ . yes'
    lab poweroff head
    wait_for 8 is_clean
}
