# shellcheck shell=bash disable=SC2016 # the inner shells expand these
# A job is one job to its end: through restarts, slow readers and a cleaned /tmp, nothing is lost, torn or forgotten.
# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

test_restart_does_not_continue_a_line() { # each=labelled,plain
    local label=() first='energy=3.1' second='7 steps restored'
    [[ $1 == plain ]] || label=(-l) first="[0] $first" second="[0] $second"
    run mpilite "${label[@]}" --on-failure restart -host n1 sh -c \
        '[ "$MPILITE_RESTART" = 0 ] && { printf energy=3.1; exit 1; }; echo 7 steps restored'
    expect_status 0
    expect_stdout "$first" "$second"
}

test_failed_labelled_write_leaves_stderr_alone() {
    run sh -c 'exec mpilite -l seq 20000 >/dev/full'
    expect_status 125
    expect_stderr 'mpilite: cannot write stdout: No space left on device'
}

test_event_log_that_cannot_be_written() {
    run mpilite --events /dev/full -np 2 true
    expect_status 0
    expect_stderr 'mpilite: --events: cannot write /dev/full: No space left on device'
}

# The shell reads a byte at a time, which keeps the pipe full.
test_events_and_output_share_a_slow_pipe() { # each=1,20
    run sh -c 'mpilite --events /dev/stdout -np "$0" sh -c "yes a line of ordinary length | head -$((4000 / $0))" |
        while IFS= read -r line; do printf "%s\n" "$line"; done' "$1"
    expect_success
    expect_equal "$(grep -cx 'a line of ordinary length' "$OUT")" 4000
    grep -vx 'a line of ordinary length' "$OUT" >events
    expect_json events '[length, .[-1].event]' "[$((2 * $1 + 2)),\"end\"]"
}

test_events_do_not_wait_for_an_unfinished_line() {
    start mpilite --events /dev/stdout sh -c 'printf prompt; exec sleep 60'
    wait_for 10 has_lines 1 ^prompt "$JOB_OUT"
    kill -STOP "$PID"
    wait_for 10 has_lines 1 '^\{.*"suspend"\}$' "$JOB_OUT"
    kill -KILL "$PID"
    wait_for 10 has_lines 1 '^\{.*"end","status":137\}$' "$JOB_OUT"
    expect_match "$JOB_OUT" '^prompt$'
}

# Each `start` is larger than a pipe and a socket hold.
test_events_outlast_restarts_while_their_reader_stalls() {
    local word
    printf -v word '%0100000d' 0
    mkfifo events
    start sh -c 'exec <events; until [ -e read ]; do sleep 0.05; done; exec cat'
    local reader=$PID taken=$JOB_OUT
    start mpilite --events events --on-failure restart sh -c '[ "$MPILITE_RESTART" = 3 ] || exit 1
        : >read; until [ -e go ]; do sleep 0.05; done' "$word" "$word" "$word" "$word"
    wait_for 20 has_lines 4 '"rank",' "$taken"
    touch go
    finish
    expect_status 0
    finish "$reader"
    expect_json "$OUT" 'map(.event) | join(" ")' "$(printf 'start rank exit restart %.0s' 1 2 3)start rank exit end"
}

is_listed() {
    [[ $(mpilite --jobs) == *sim* ]]
}

test_socket_is_made_again_after_tmp_is_cleaned() { # kills
    start_job 1 --name sim --on-failure restart -host n1 unruly plain
    rm -r "/tmp/mpilite-$EUID"
    wait_for 10 is_listed
    # The next attempt has to do the same, for it is handed the first socket.
    kill -KILL "$(pids '^n1 [0-9]+ . unruly ')"
    wait_for 10 has_lines 2 '^ready' "$JOB_OUT"
    run mpilite --kill sim
    expect_success
    finish
    expect_status 143
    expect_clean
}

test_frozen_head_agent_is_given_up() { # kills
    start_job 2 --node-timeout 2 --grace 1 -host localhost,n1 unruly plain
    kill -STOP "$(roles head agent)"
    finish
    expect_status 125
    expect_message 'lost this host, head: its agent was silent for [23]\.. s'
    expect_clean
}

test_frozen_head_agent_without_a_front_is_given_up() { # kills
    start_job 1 --node-timeout 2 --grace 1 unruly plain
    kill -STOP "$(roles head agent)"
    kill -KILL "$PID"
    wait_for 15 count_is 0
    mpilite --jobs
}

test_killed_writer_is_a_failed_write() { # kills
    start_job 1 -errfile-pattern errors unruly plain
    kill -KILL "$(roles head helper)"
    finish
    expect_status 125
    expect_message "cannot write the ranks' output files: mpilite-helper was killed"
    expect_clean
}

# The node's ranks ignore SIGTERM, so they last for the whole grace.
test_front_waits_for_a_node_whose_shell_died_too() { # kills each=before,together
    start_job 1 --link ssh --grace 2 -host n1 sh -c 'trap "" TERM; echo ready; exec sleep 60'
    local agent shell
    agent=$(roles head agent) shell=$(awk '{ print $5 }' "$LOGINS")
    [[ $1 == before ]] || kill -STOP "$agent"
    kill -KILL "$shell"
    [[ $1 == together ]] || wait_for 5 has_lines 1 'lost n1' "$JOB_ERR"
    kill -KILL "$agent"
    finish
    expect_status 125
    expect_clean
}

test_reader_of_events_on_stdout_may_leave() {
    run bash -o pipefail -c 'mpilite --events /dev/stdout sh -c "until [ -e left ]; do sleep 0.05; done" : sleep 0.3 |
        { head -n 1; exec <&-; : >left; }'
    expect_success
    # The ranks' own output still needs its reader.
    run bash -o pipefail -c 'mpilite --events /dev/stdout yes | head -n 1'
    expect_status 141
}

test_end_reaches_a_late_reader_after_a_signal() {
    mkfifo pipe
    start sh -c 'exec <pipe; until [ -e read ]; do sleep 0.05; done; exec tail -n 1'
    local reader=$PID
    start sh -c 'exec "$@" >pipe' sh mpilite --grace 0.1 --events /dev/stdout sh -c ': >up; exec yes'
    wait_for 10 test -e up
    wait_for 10 count_is 1 ' S yes$'
    kill "$PID"
    wait_for 10 not is_listed_at_all
    touch read
    finish "$reader"
    expect_json "$OUT" '.[] | [.event, .status]' '["end",143]'
    finish
}

is_listed_at_all() {
    compgen -G "/tmp/mpilite-$EUID/*" >/dev/null
}

test_killed_front_does_not_hold_its_stdout() { # kills
    start_job 1 --events /dev/stdout unruly plain
    kill -KILL "$PID"
    wait_for 2 is_clean
}

test_output_file_may_be_the_terminal() {
    pty_start mpilite -errfile-pattern /dev/tty sh -c 'echo shown >&2'
    pty_finish
    expect_status 0
    expect_match "$SCREEN" shown
}

test_event_log_is_opened_before_the_pid_is_written() {
    mkfifo events pid
    start mpilite --events events --report-pid pid true
    run timeout 10 sh -c 'exec <events; cat pid; tail -n 1'
    expect_match "$OUT" "^$PID$" '"end"'
    finish
}

test_no_file_is_emptied_after_one_has_failed() {
    mkdir out.0
    echo kept >out.1
    run mpilite -outfile-pattern out.%r -np 2 true
    expect_status 125
    expect_message 'cannot write out.0: Is a directory'
    expect_file out.1 kept
}

test_callers_that_say_nothing_do_not_hold_up_the_timeout() {
    mkfifo events
    start mpilite --name sim --timeout 5 --events events true
    local job=$PID
    wait_for 10 is_listed
    start python3 -c '
import glob, signal, socket
callers = [socket.socket(socket.AF_UNIX) for _ in range(30)]
for caller in callers:
    caller.connect_ex(glob.glob("/tmp/mpilite-*/*")[0])
print("up", flush=True)
signal.pause()'
    local callers=$PID
    wait_for 10 has_lines 1 up "$JOB_OUT"
    finish "$job"
    expect_status 124
    expect_within 15
    kill "$callers"
}

test_start_up_can_be_suspended() {
    mkfifo events
    start mpilite --name sim --events events true
    wait_for 10 is_listed
    kill -TSTP "$PID"
    wait_for 5 is_in_state "$PID" T
    kill -CONT "$PID"
    cat events >taken
    finish
    expect_success
}

test_start_up_times_out_though_stderr_is_full() {
    mkfifo events errors
    start sh -c 'exec <>errors; timeout 0.2 cat /dev/zero >&0; exec mpilite --timeout 0.3 --events events true 2>&0'
    finish
    expect_status 124
    expect_clean
}

test_stopped_front_does_not_take_its_agent_for_silent() { # kills alone
    start_job 1 --node-timeout 0.3 unruly plain
    kill -STOP "$PID"
    holds_for 1 test ! -s "$JOB_ERR"
    kill -CONT "$PID"
    wait_for 5 none_stopped
    kill "$PID"
    finish
    expect_status 143
}

test_frozen_keeper_is_given_up() { # kills each=head,n1
    start_job 2 --node-timeout 1 -host localhost,n1 unruly plain
    kill -STOP "$(roles "$1" keeper)"
    finish
    expect_status 125
    expect_message 'its keeper \(pid [0-9]+\) was silent for --node-timeout'
    expect_clean
}
