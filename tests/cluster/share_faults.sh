# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# --share with mpilite's other features, and when a server, a link or the head fails.
# shellcheck source=tests/lib/share.sh
source "$SOURCE/tests/lib/share.sh"

# Each rank says "up", and then writes to the head without end. It ignores SIGTERM.
WRITER=(bash -c 'trap "" TERM; echo up; while :; do echo "$MPILITE_RESTART" >>"log.$MPILITE_RANK"; done')

start_writers() {
    start mpilite --share --grace 0.3 --node-timeout 2 "$@" "${WRITER[@]}"
    wait_for 30 has_lines 2 '^up' "$JOB_OUT"
    wait_for 10 test -s log.0 -a -s log.1
}

test_no_rank_outlives_a_fault() { # each=kill-server,stop-server,kill-head-server,stop-head-server,cut,kill-front,kill-agent,kill-keeper
    strip_nodes n1 n2
    start_writers -host n1,n2
    # shellcheck disable=SC2046 # pids are words
    case $1 in
    kill-server) kill -KILL $(helpers_on n1) ;;
    stop-server) kill -STOP $(helpers_on n1) && kill -TERM "$PID" ;;
    kill-head-server) kill -KILL $(helpers_on head) ;;
    stop-head-server) kill -STOP $(helpers_on head) && kill -TERM "$PID" ;;
    cut) lab cut n1 ;;
    kill-front) kill -KILL "$PID" ;;
    *) kill -KILL "$(role_on n1 "${1#kill-}")" ;;
    esac
    finish
    case $1 in
    stop-*) expect_status 143 ;;
    kill-front) expect_status 137 ;;
    kill-server) expect_status 125 && expect_match "$ERR" 'n1.* its server of --share has ended' ;;
    kill-head-server) expect_status 125 && expect_match "$ERR" 'cannot serve files to n[12]' ;;
    *) expect_status 125 ;;
    esac
    expect_within 20
    [[ $1 != @(stop-*|kill-server|kill-head-server) ]] || expect_clean
    [[ $1 != cut ]] || lab mend n1
    wait_for 20 none_on 'n1|n2'
    wait_for 20 is_clean
}

# Nodes wait for a head whose kernel still answers, and so do their ranks' calls.
test_a_rank_can_be_killed_while_the_head_is_frozen() { # each=log,/usr/share/lammps/potentials/Cu_u3.eam
    strip_nodes n1 n2
    on head touch log
    start mpilite --share --on-failure continue -host n1,n2 /usr/bin/python3 -c 'import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]); print("up"); signal.sigwait([signal.SIGUSR1])
open(sys.argv[1]).read(); print("read")' "$1"
    wait_for 30 has_lines 2 '^up' "$JOB_OUT"
    lab freeze head
    # shellcheck disable=SC2046 # pids are words
    kill -USR1 $(pids '^n[12] .*python3')
    wait_for 10 grep -q request_wait_answer "/proc/$(pids '^n1 .*python3')/wchan"
    kill -KILL "$(pids '^n1 .*python3')"
    wait_for 10 count_is 0 '^n1 .*python3'
    lab thaw head
    finish
    expect_stdout up up read
}

test_ranks_can_save_during_the_grace() { # nodes=1
    strip_nodes n1
    start mpilite --share -host n1 bash -c 'trap "head -c 5M /dev/zero >saved; exit" TERM; echo up; sleep 600 & wait'
    wait_for 30 has_lines 1 '^up' "$JOB_OUT"
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_equal "$(stat -c %s saved)" $((5 << 20))
    expect_clean
}

has_grown() {
    [[ -e $1 ]] && (($(stat -c %s "$1") > $2))
}

test_suspension_ps_and_stacks_through_a_tree() {
    local size
    strip_nodes n1 n2
    start_writers --name shared --fanout 1 -host n1,n2
    mpilite --suspend shared
    all_stopped '^n[12] .* bash -c'
    size=$(stat -c %s log.1)
    holds_for 0.3 not has_grown log.1 "$size"
    mpilite --resume shared
    wait_for 10 has_grown log.1 "$size"
    run mpilite --ps shared
    expect_match "$OUT" ' n2 .*bash'
    # The nodes have no gdb of their own.
    run mpilite --stacks shared
    expect_match "$OUT" 'execute_command'
    mpilite --kill shared
    finish
    expect_clean
}

test_a_lost_nodes_locks_are_freed_and_its_writes_end() { # nodes=3 each=cut,freeze
    start mpilite --share --grace 0.3 --node-timeout 2 --start-timeout 8 --on-failure restart -np 2 -host n1,n2,n3 bash -c '
        exec 9>"lock.$MPILITE_RANK"; flock -n 9 || exit 9; echo "up $MPILITE_RESTART"
        until [ -e go ]; do echo "$MPILITE_RESTART" >>log; done'
    wait_for 30 has_lines 2 '^up 0' "$JOB_OUT"
    lab "$1" n1
    wait_for 50 has_lines 2 '^up 1' "$JOB_OUT"
    if [[ $1 == cut ]]; then lab mend n1; else lab thaw n1; fi
    wait_for 20 none_on n1
    touch go
    finish
    expect_status 0
    expect_equal "$(uniq log | xargs)" '0 1'
}

test_locks_are_freed_while_the_job_goes_on() { # each=poweroff,server,keeper
    strip_nodes n1 n2
    start mpilite --share --node-timeout 2 --on-failure continue -host n1,n2 bash -c 'exec 9>lock
        if [ "$MPILITE_RANK" = 0 ]; then flock 9; : >held; exec sleep 600; fi
        until [ -e held ]; do sleep 0.05; done; echo up; flock 9; echo got'
    wait_for 30 has_lines 1 '^up' "$JOB_OUT"
    # shellcheck disable=SC2046 # pids are words
    case $1 in
    poweroff) lab poweroff n1 ;;
    server) kill -KILL $(helpers_on n1) ;;
    keeper) kill -KILL "$(role_on n1 keeper)" ;;
    esac
    wait_for 20 has_lines 1 '^got' "$JOB_OUT"
    finish
    expect_stdout up got
}

test_spawn_on_a_new_node() {
    use_mpi ompi4
    strip_nodes n1 n2
    shared -host n1,n2 -np 1 "$MPI/dynamic" spawn 1 n2
    expect_success
    expect_match "$OUT" "^child 0 of 1 .* on n2 in $PWD\$" '^merged 2 sum 3$'
    expect_clean
}

test_queued_jobs() {
    local job jobs=()
    strip_nodes n1 n2
    for job in 1 2 3 4; do
        start mpilite --timeout 50 --queue --share -np 1 -host n1,n2 bash -c 'echo "$0" >>done' "$job"
        jobs+=("$PID")
    done
    for job in "${jobs[@]}"; do
        finish "$job"
        expect_success
    done
    expect_equal "$(sort 'done' | xargs)" '1 2 3 4'
    expect_clean
}

test_a_file_system_that_hangs_on_the_head() { # nodes=1
    local server
    strip_nodes n1
    on head mkdir real nfs
    AS=root start bindfs -f -o nonempty real nfs
    server=$PID
    wait_for 10 on head grep -q " $PWD/nfs fuse" /proc/mounts
    start mpilite --share --grace 0.3 -host n1 sh -c 'echo up; until [ -e go ]; do sleep 0.05; done; : >went; cat nfs/file'
    wait_for 30 has_lines 1 '^up' "$JOB_OUT"
    kill -STOP "$server"
    touch go
    wait_for 10 count_is 1 '^n1 [0-9]+ . cat nfs/file'
    wait_for 20 has_lines 1 "still waiting for $PWD/nfs" "$JOB_ERR"
    kill -TERM "$PID"
    finish
    expect_status 143
    none_on n1
    kill -KILL "$server"
}

test_writes_on_a_thin_link_delay_no_signal() { # nodes=1
    strip_nodes n1
    start mpilite --share-dir . --node-timeout 3 -host n1:4 sh -c 'echo up; until [ -e go ]; do sleep 0.05; done; exec dd if=/dev/zero of="zeros.$MPILITE_RANK" bs=1M'
    wait_for 30 has_lines 4 '^up' "$JOB_OUT"
    lab thin n1 4mbit
    touch go
    wait_for 30 has_grown zeros.0 600000
    is_quiet_and_running
    kill -TERM "$PID"
    wait_for 5 none_on n1
    finish
    expect_status 143
}
