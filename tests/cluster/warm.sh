# shellcheck shell=bash disable=SC2016 # for the ranks' shells
# --keep-warm: ssh connections that outlast a job.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

MASTER='^head .*ssh: .*\[mux\]'

logins_to() {
    grep -c 'Accepted publickey' "$TEST_DIR/lab/$1/log"
}

warm_job() {
    run mpilite --keep-warm "${WARM:-60}" -host n1,n2 hostname
    expect_success
    expect_stdout_unordered n1 n2
}

close_connections() {
    run mpilite --clean
    expect_success
    wait_for 10 is_clean
}

test_jobs_share_one_login_and_only_ssh_stays() {
    warm_job
    warm_job
    warm_job
    expect_equal "$(logins_to n1) $(logins_to n2)" '1 1'
    expect_equal "$(procs | grep -cE "$MASTER") of $(procs | wc -l)" '2 of 2'
    run mpilite --clean --dry-run
    expect_equal "$(grep -c 'connection .* found' "$OUT")" 2
    count_is 2 "$MASTER"
    close_connections
    expect_equal "$(grep -c 'connection .* closed' "$OUT")" 2
}

# ssh itself is started only for a new login, or when the server allows no more sessions.
test_a_kept_connection_is_used_as_ssh_would_use_it() { # nodes=1
    local show='echo "$SENT $SET"; cat; exit 7' login=(mpilite --keep-warm 60 -genvnone -host n1)
    lab sshd n1 -o 'AcceptEnv=SENT SET' -o MaxSessions=1
    printf '%s\n' 'SendEnv SENT' 'SetEnv SET=two' >>"$TEST_DIR/lab/ssh/ssh_config"
    head -c 3M /dev/urandom >input
    for SENT in first second; do
        SENT=$SENT run "${login[@]}" --link ssh sh -c "$show" <input
        expect_status 7
        cat <(echo "$SENT two") input | cmp - "$OUT"
    done
    start "${login[@]}" sleep 600
    wait_for 20 count_is 1 '^n1 [0-9]+ . sleep 600'
    count_is 0 '^head .* ssh .* n1 /bin/sh'
    expect_equal "$(logins_to n1)" 1
    run "${login[@]}" hostname
    expect_success
    expect_stdout n1
    expect_equal "$(logins_to n1)" 2
    kill -TERM "$PID"
    finish
    expect_status 143
    close_connections
}

test_a_wrapper_named_ssh_runs_for_every_job() {
    mkdir bin
    printf '%s\n' '#!/bin/bash' "exec $(on head which ssh)"' "${@:1:$#-1}" env INSIDE=yes "${@: -1}"' >bin/ssh
    chmod +x bin/ssh
    for _ in cold warm; do
        MPILITE_RSH=$PWD/bin/ssh run mpilite --keep-warm 60 -host n1,n2 sh -c 'echo "$INSIDE"'
        expect_success
        expect_stdout yes yes
    done
    expect_equal "$(logins_to n1)" 1
    close_connections
}

test_environment_too_large_for_the_master() {
    local large
    large=$(printf '%0100000d' 0)
    warm_job
    A=$large B=$large C=$large warm_job
    expect_equal "$(logins_to n1)" 1
    close_connections
}

test_connections_close_by_themselves() {
    WARM=1 warm_job
    wait_for 10 is_clean
}

test_a_killed_job_leaves_its_connections() {
    start mpilite --keep-warm 60 -host n1,n2 sleep 600
    wait_for 20 count_is 2 '^n. [0-9]+ . sleep 600'
    kill -KILL "$PID"
    finish
    wait_for 10 count_is 2
    warm_job
    expect_equal "$(logins_to n1)" 1
    close_connections
}

test_clean_lets_a_running_job_keep_its_connection() {
    start mpilite --keep-warm 60 -host n1,n2 sh -c 'until [ -e go ]; do sleep 0.1; done; hostname'
    local job=$PID
    wait_for 20 count_is 2 '^n. [0-9]+ . sh -c until'
    run mpilite --clean
    expect_match "$OUT" 'connection .* closed'
    touch go
    finish "$job"
    expect_success
    expect_stdout_unordered n1 n2
    wait_for 10 is_clean
}

test_a_node_that_rebooted_gets_a_new_login() {
    warm_job
    lab poweroff n2
    lab boot n2
    warm_job
    expect_equal "$(logins_to n1) $(logins_to n2)" '1 2'
    close_connections
}

# As when a firewall has forgotten the connection: nothing answers, not even with a reset.
test_a_silent_connection_costs_a_short_delay() {
    warm_job
    local session
    session=$(nsenter -t "$(lab init n2)" -n ss -Htnp state established 'sport = :22' | grep -o 'pid=[0-9]*' | cut -d = -f 2)
    # shellcheck disable=SC2086 # sshd has two processes for it
    kill -STOP $session
    warm_job
    expect_within 10
    expect_equal "$(logins_to n2)" 2
    # shellcheck disable=SC2086
    kill -KILL $session
    close_connections
}

test_a_node_that_stays_off_fails_the_launch_in_time() {
    warm_job
    lab poweroff n2
    run mpilite --keep-warm 60 --start-timeout 4 -host n1,n2 true
    expect_status 125
    expect_message 'n2: '
    lab boot n2
    close_connections
}

test_the_connection_to_a_lost_node_goes_with_it() {
    start mpilite --keep-warm 60 --node-timeout 2 -host n1,n2 sleep 600
    wait_for 20 count_is 2 '^n. [0-9]+ . sleep 600'
    lab poweroff n2
    finish
    expect_status 125
    wait_for 3 count_is 1 "$MASTER"
    close_connections
}

# The job was killed before it could notice, so the master still has its session.
test_clean_closes_a_connection_whose_session_never_ends() { # nodes=1
    start mpilite --keep-warm 60 --grace 0.1 -host n1 sleep 600
    wait_for 20 count_is 1 '^n1 [0-9]+ . sleep 600'
    lab poweroff n1
    kill -KILL "$(pids '^head .* ssh .* n1 /bin/sh')"
    kill -KILL "$PID" "$(role_on head agent)"
    finish
    wait_for 10 count_is 1
    close_connections
    expect_match "$OUT" 'connection .* closed'
}

# Each of them costs a wait, and the waits come to more than the front allows its agent to be silent.
test_clean_outlasts_masters_that_do_not_answer() { # nodes=1
    run mpilite --keep-warm 60 -host n1 true
    expect_success
    start python3 -c '
import glob, socket, signal
real, = (path for path in glob.glob("/tmp/mpilite-*/*") if "." not in path[-17:])
silent = [socket.socket(socket.AF_UNIX) for _ in range(20)]
for number, master in enumerate(silent):
    master.bind(f"{real}{number}")
    master.listen()
print("up", flush=True)
signal.pause()'
    wait_for 10 has_lines 1 up "$JOB_OUT"
    run mpilite --clean --node-timeout 2
    expect_success
    expect_equal "$(grep -c 'connection .* closed' "$OUT")" 21
    kill "$PID"
    wait_for 10 is_clean
}
