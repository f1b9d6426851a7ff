# shellcheck shell=bash disable=SC2016 # the ranks expand their own variables
# Suspending a job, and the front's manners on a terminal.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

RANKS=' . unruly '

# Reads /proc by itself, as `procs` is too slow to time anything.
await_states() {
    local wanted=$1 pid stat deadline=$((SECONDS + 10))
    shift
    for pid; do
        until read -r stat <"/proc/$pid/stat" && [[ $stat == *") "$wanted* ]]; do
            ((SECONDS < deadline)) || fail "$pid is not in state $wanted: $stat"
            sleep 0.005
        done
    done
}

test_every_process_stops_within_300_ms() { # kills alone
    local signal began all
    start_job 6 --grace 0 -np 6 "${HOSTS[@]}" timeout 60 unruly daemon
    mapfile -t all < <(pids ' . (timeout 60 )?unruly ')
    expect_equal "${#all[@]}" 18
    for signal in TSTP STOP STOP; do
        began=$(now_ms)
        kill "-$signal" "$PID"
        await_states T "${all[@]}" "$PID"
        ELAPSED_MS=$(($(now_ms) - began))
        echo "$signal: $ELAPSED_MS ms"
        expect_within 0.3
        kill -CONT "$PID"
        await_states S "${all[@]}"
    done
    kill "$PID"
    finish
}

test_ctrl_z() { # kills each=fg,bg
    pty_shell
    pty_type 'mpilite --grace 0 -host localhost,n1,n2 unruly daemon'
    wait_for 20 count_is 6 ' S unruly '
    pty_send $'\x1a'
    pty_expect Stopped
    pty_expect 'ready> '
    wait_for 5 all_stopped "$RANKS"
    pty_type "$1"
    wait_for 5 none_stopped
    if [[ $1 == bg ]]; then
        pty_type 'echo $((6 * 7)); fg'
        pty_expect 42
        wait_for 5 in_foreground
    fi
    pty_send $'\x03'
    pty_expect 'ready> '
    wait_for 5 count_is 0 'mpilite --grace|unruly'
    pty_type exit
    pty_finish
    expect_status 130
}

in_foreground() {
    [[ $(ps -o stat= -C mpilite) == *+* ]]
}

test_background_job_leaves_the_terminal_to_the_shell() { # kills
    pty_shell
    pty_type "mpilite -host n1 sh -c 'echo \$((6 * 7)); read -r word; echo \"got \$word\"' &"
    pty_expect 42
    pty_type 'echo $((7 * 8))'
    pty_expect 56
    none_stopped
    pty_type fg
    wait_for 5 in_foreground
    pty_type hello
    pty_expect 'got hello'
    pty_expect 'ready> '
    pty_type exit
    pty_finish
    expect_status 0
}

# O_NONBLOCK on them would break the shell and whatever else shares them.
test_shared_descriptors_keep_their_flags() { # kills each=terminal,pipes,files
    local flags='grep -h flags /proc/$$/fdinfo/[012] | cat' job
    job="$flags >before; mpilite --events /dev/stdout sh -c \"echo text; $flags >during\""
    case $1 in
    terminal) pty_start sh -c "$job" && pty_finish ;;
    pipes) run sh -c 'echo | sh -c "$0" 2>&1 | cat' "$job" ;;
    files) run sh -c "$job" ;;
    esac
    expect_success
    expect_equal "$(wc -l <during)" 3
    expect_file during "$(<before)"
}

test_rank_that_forks_without_pause_is_stopped() { # kills each=swarm,hop
    start_job 2 --grace 0 -host localhost,n1 unruly "$1"
    run mpilite --suspend "$PID"
    expect_success
    all_stopped "$RANKS"
    # Nothing has forked but these two commands.
    local first second
    first=$(readlink /proc/self)
    read -r -t 0.2 <> <(:) || true
    second=$(readlink /proc/self)
    ((second - first <= 3)) || fail "$((second - first)) processes were born"
    kill "$PID"
    finish
}

test_suspended_job_can_be_ended() { # kills each=TSTP-TERM,STOP-INT,STOP-KILL,STOP-command
    start_job 3 --grace 30 "${HOSTS[@]}" \
        sh -c 'trap "touch saved.$MPILITE_RANK; exit" TERM INT; echo ready; while :; do sleep 0.1; done'
    kill "-${1%-*}" "$PID"
    wait_for 5 all_stopped ' . sh -c'
    case ${1#*-} in
    command) run mpilite --kill "$PID" && expect_success ;;
    *) kill "-${1#*-}" "$PID" ;;
    esac
    wait_for 10 is_clean
    expect_equal "$(echo saved.*)" 'saved.0 saved.1 saved.2'
}

test_job_that_is_ending_does_not_stop() { # kills
    start_job 1 --grace 60 sh -c 'trap "echo saving" TERM; echo ready; until [ -e over ]; do sleep 0.05; done'
    kill -TERM "$PID"
    wait_for 5 has_lines 1 saving "$JOB_OUT"
    kill -TSTP "$PID"
    touch over
    wait_for 10 is_clean
}

test_node_that_joins_a_suspended_job_is_suspended() { # kills
    on_login n2 'until [ -e open ]; do sleep 0.05; done'
    start mpilite "${HOSTS[@]}" unruly plain
    wait_for 10 has_lines 2 . "$LOGINS"
    kill -TSTP "$PID"
    wait_for 5 is_in_state "$PID" T
    touch ~/open
    wait_for 10 count_is 3 ' T unruly '
    kill -CONT "$PID"
    wait_for 10 has_lines 3 ready "$JOB_OUT"
    kill "$PID"
    finish
}

test_suspended_time_does_not_count() { # kills
    start_job 1 --timeout 3 -host n1 unruly plain
    kill -STOP "$PID"
    wait_for 5 all_stopped "$RANKS"
    holds_for 3.5 all_stopped "$RANKS"
    kill -CONT "$PID"
    finish
    expect_status 124
    ((ELAPSED_MS >= 500)) || fail "it had only $ELAPSED_MS ms left"
}

test_mpi_job_outlasts_every_timeout() { # kills limit=90 each=mpich4,ompi4
    use_mpi "$1"
    start mpilite --node-timeout 2 --start-timeout 6 --timeout 10 --grace 1 -host n1:2 "$MPI/iterate" 20 50
    wait_for 30 has_lines 1 '^step' "$JOB_OUT"
    kill -STOP "$PID"
    wait_for 5 all_stopped ' . [^ ]*/iterate '
    # Not by `holds_for`, whose looks would keep a core busy all this time.
    sleep 11
    count_is 2 ' T [^ ]*/iterate '
    kill -CONT "$PID"
    finish
    expect_success
    expect_match "$OUT" '^answer 630$'
    expect_clean
}
