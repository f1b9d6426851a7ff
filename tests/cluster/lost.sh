# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Nodes that are lost, and nodes that only seem to be.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

test_power_off() {
    start_waiters 4 -host n1:2,n2:2
    lab poweroff n2
    finish
    expect_status 125
    expect_message '^mpilite: lost n2 \(ranks 2-3\): silent for 1[56]\.. s; check its power and network'
    ((ELAPSED_MS > 12000)) || fail "gave up after $ELAPSED_MS ms"
    expect_within 19
    expect_clean
}

test_power_off_under_mpi() {
    use_mpi mpich4
    start mpilite --timeout 50 --node-timeout 2 -host n1,n2 "$MPI/iterate" 10000 20
    wait_for 30 has_lines 1 '^step' "$JOB_OUT"
    lab poweroff n2
    finish
    expect_status 125
    expect_message 'lost n2 \(rank 1\): silent for [23]\.. s'
    expect_clean
}

# The node ends its own ranks, also when its interface goes down and nothing can be sent.
test_cut() { # nodes=3 each=auto,ssh
    start_waiters 3 --node-timeout 3 --link "$1" -host 'n[1-3]'
    lab cut n2
    AS=root on n3 ip link set eth0 down
    finish
    expect_status 125
    expect_match "$ERR" '^mpilite: lost n(2|\[2-3\]) .*: silent for [34]\.. s; check' '^mpilite: lost n(3|\[2-3\]) '
    wait_for 5 is_clean
}

# n3 waits for n4, and must stop doing so when n1 does, although its own parent is still there.
test_power_off_far_below_a_lost_link() { # nodes=4 each=auto,ssh
    start_waiters 4 --grace 2 --node-timeout 10 --fanout 1 --link "$1" -host 'n[1-4]'
    lab poweroff n4
    kill -KILL "$(pids '^head .* ssh .* n1 /bin/sh')"
    finish
    expect_status 125
    none_on 'n[1-3]' || fail "at the return: $(procs '^n[1-3] ')"
    wait_for 5 is_clean
}

test_frozen_agent() {
    start_waiters 2 --node-timeout 2 --link tcp -host n1,n2
    kill -STOP "$(role_on n2 agent)"
    finish
    expect_status 125
    expect_message 'lost n2 \(rank 1\): silent for [23]\.. s, though its kernel still answers; see whether it is frozen'
    expect_clean
}

test_dead_ssh() { # each=client,server
    start_waiters 2 --link tcp -host n1,n2
    if [[ $1 == client ]]; then
        kill -KILL "$(pids '^head .* ssh .* n2 ')"
    else
        kill -KILL "$(($(ps -o ppid= -p "$(role_on n2 agent)")))"
    fi
    finish
    expect_status 125
    expect_message 'lost n2 \(rank 1\): its link closed after .* s of silence: the remote shell .*ended.*; see its system log'
    expect_within 5
    wait_for 5 is_clean
}

test_one_lane_goes_dead() { # each=ssh,tcp
    local port=22 words='the remote shell'
    [[ $1 == ssh ]] || port='!= 22' words='its TCP link'
    start_waiters 2 --node-timeout 1.5 --grace 0.1 --link tcp -host n1,n2
    AS=root on n2 nft "table inet lane { chain in { type filter hook input priority 0; tcp dport $port drop; }; }"
    finish
    expect_status 125
    expect_message "lost n2 \(rank 1\): silent for [67]\.. s on $words; look for a firewall"
    wait_for 5 none_on n2
}

test_quick_reboot() { # each=auto,ssh
    start_waiters 2 --link "$1" -host n1,n2
    lab poweroff n2
    lab boot n2
    finish
    expect_status 125
    expect_message 'lost n2 \(rank 1\): its link closed after .* s of silence: .*; see its system log for a reboot'
    expect_clean
}

# As when the library finds its peer gone before mpilite does.
test_a_lost_node_outweighs_the_abort_that_it_causes() {
    start mpilite --node-timeout 3 -host n1,n2 bash -c 'echo up; until [ -e go ]; do sleep 0.1; done
        printf "%s\n" "cmd=init pmi_version=1 pmi_subversion=1" "cmd=abort exitcode=14" >&"$PMI_FD"; sleep 600'
    wait_for 30 has_lines 2 up "$JOB_OUT"
    lab poweroff n2
    touch go
    finish
    expect_status 125
    expect_match "$ERR" 'rank 0 on n1 called MPI_Abort with code 14' 'lost n2'
}

test_head_loses_power() { # nodes=3 each=auto,ssh
    start_waiters 3 --node-timeout 2 --link "$1" --fanout 2 -host 'n[1-3]'
    lab poweroff head
    wait_for 8 is_clean
}

test_head_is_cut_off() { # nodes=3
    start_waiters 3 --node-timeout 2 -host 'n[1-3]'
    lab cut head
    finish
    expect_status 125
    expect_message '^mpilite: lost n\[1-3\] \(ranks 0-2\): silent for'
    wait_for 5 is_clean
}

test_inner_node_loses_power() { # nodes=4
    start_waiters 4 --node-timeout 2 --fanout 1 -host 'n[1-4]'
    lab poweroff n2
    finish
    expect_status 125
    expect_message '^mpilite: lost n2 \(rank 1\): silent for .* s; it was the way to n\[3-4\] \(ranks 2-3\); check'
    wait_for 5 is_clean
}

# Its kernel answers, but unlike a frozen head it has been given up.
test_nodes_behind_a_frozen_node_end_their_ranks() {
    start_waiters 2 --node-timeout 2 --grace 0.5 --link tcp --fanout 1 -host n1,n2
    lab freeze n1
    wait_for 8 none_on n2
    finish
    expect_status 125
    expect_message '^mpilite: lost n1 \(rank 0\): silent .*; it was the way to n2 \(rank 1\)'
    lab thaw n1
    wait_for 5 is_clean
}

# n1 has a TCP link, and n2 only its remote shell.
test_a_cut_of_six_seconds_is_no_alarm() {
    lab firewall head 'ip saddr 198.18.0.2 reject' 'ip6 saddr fd00:1ab::2 reject'
    start_waiters 2 -host n1,n2
    lab cut head
    holds_for 6 is_quiet_and_running
    lab mend head
    holds_for 11 is_quiet_and_running
    release_waiters 2
}

test_packet_loss_is_no_alarm() { # limit=120
    start_waiters 2 --link tcp -host n1,n2
    lab loss n2 20
    holds_for 17 is_quiet_and_running
    lab loss n2 0
    release_waiters 2
}

test_one_second_works_on_a_quiet_network_with_busy_cores() { # alone
    start mpilite --node-timeout 1 -np "$((4 * $(nproc)))" -host n1,n2 sh -c 'echo up; until [ -e go ]; do :; done'
    wait_for 20 has_lines "$((4 * $(nproc)))" up "$JOB_OUT"
    holds_for 2.5 is_quiet_and_running
    lab poweroff n2
    finish
    expect_status 125
    expect_message 'lost n2 .*: silent for 1\.. s'
    expect_within 2.5
}

test_a_stalled_reader_is_no_alarm() { # each=tcp,ssh
    run bash -c 'set -o pipefail
        mpilite --node-timeout 2 --link "$0" --fanout 1 -host n1,n2 seq 2000000 | { read -r; sleep 5; wc -l; }' "$1"
    expect_success
    expect_stdout 3999999
}

ranks_stand_still() {
    [[ $(procs '^n[0-9]+ [0-9]+ T ' | cut -d ' ' -f 1 | sort -u | xargs) == 'n1 n2' ]]
}

test_a_frozen_head_suspends_the_job() {
    start_waiters 2 --node-timeout 2 --link tcp --fanout 1 -host n1,n2
    lab freeze head
    wait_for 6 ranks_stand_still
    holds_for 4 ranks_stand_still
    lab thaw head
    release_waiters 2
}

test_a_frozen_head_that_then_loses_power() {
    start_waiters 2 --node-timeout 2 --link tcp -host n1,n2
    lab freeze head
    wait_for 6 ranks_stand_still
    lab poweroff head
    wait_for 8 is_clean
}

test_without_tcp_a_frozen_head_counts_as_dead() {
    start_waiters 2 --node-timeout 2 --link ssh -host n1,n2
    lab freeze head
    wait_for 8 none_on 'n1|n2'
    lab thaw head
    finish
    expect_status 125
    expect_match "$ERR" '^mpilite: lost n.*the agent heard nothing for --node-timeout, and ended its ranks'
    expect_clean
}

# No namespace shifts the wall clock, so this build adds to it what each node's /run/offset says.
test_a_changed_wall_clock_is_no_alarm() { # limit=180
    mkdir bin
    cc -std=c11 -D_GNU_SOURCE -I"$SOURCE" -I"$SOURCE/src" -o bin/mpilite "$SOURCE"/{.,src/*,src/*/*}/*.c \
        "$SOURCE/tests/cluster/shifted_clock.c" -Wl,--wrap=clock_gettime
    shift_clock() { AS=root on "$1" sh -c "echo $2 >/run/offset"; }
    start bin/mpilite --node-timeout 3 --timeout 600 -host n1,n2 "${WAITER[@]}"
    wait_for 30 has_lines 2 '^up ' "$JOB_OUT"
    shift_clock head 86400
    shift_clock n1 -86400
    holds_for 2 is_quiet_and_running
    shift_clock head -3600
    shift_clock n2 3600
    holds_for 4 is_quiet_and_running
    release_waiters 2

    run bin/mpilite --check --json -host n1,n2
    expect_success
    expect_match "$OUT" '"n1".*"clock_offset_seconds":-82(799|800)\.' '"n2".*"clock_offset_seconds":7(199|200)\.'
}

test_continue_after_a_power_off() { # nodes=3
    start_waiters 3 --on-failure continue --node-timeout 2 -host 'n[1-3]'
    lab poweroff n2
    wait_for 10 test -s "$JOB_ERR"
    touch go
    finish
    expect_status 125
    expect_message 'lost n2 \(rank 1\)'
    expect_equal "$(grep '^done' "$OUT" | sort | xargs)" 'done 0 done 2'
    expect_clean
}

test_checkpointing_program_survives_a_power_off() { # nodes=3 each=mpich5,ompi4 limit=120
    use_mpi "$1"
    start mpilite --timeout 100 --on-failure restart --node-timeout 2 --grace 1 -np 2 -host 'n[1-3]' \
        "$MPI/iterate" 60 30 checkpoint
    wait_for 40 has_lines 5 '^step' "$JOB_OUT"
    lab poweroff n2
    wait_for 40 has_lines 1 '^attempt 1' "$JOB_OUT"
    finish
    expect_status 0
    expect_match "$OUT" '^attempt 1 from step ([5-9]|[1-5][0-9])$' "^answer $((60 * 61 * 3 / 2))\$"
    expect_match "$ERR" '^mpilite: lost n2 \(rank 1\): silent' '^mpilite: restarting \(1 of 3\)'
    expect_match "$TEST_DIR/lab/n3/log" '^Accepted publickey'
    expect_clean
}

# Each rank holds a lock on the shared disk, and takes all of the grace to die.
test_restart_never_runs_two_copies() { # nodes=4 each=flat,chain
    local options=(-host 'n[1-4]')
    [[ $1 == flat ]] || options+=(--fanout 1)
    start mpilite --on-failure restart --node-timeout 2 --grace 2 -np 3 "${options[@]}" sh -c '
        trap "" TERM; exec 9>"lock.$MPILITE_RANK"; flock -n 9 || echo "two copies"
        echo "up $MPILITE_RANK $MPILITE_HOST $MPILITE_RESTART"; [ "$MPILITE_RESTART" = 1 ] || exec sleep 600'
    wait_for 30 has_lines 3 '^up ' "$JOB_OUT"
    # The head learns of it at once, and the node only by its silence.
    lab cut n1
    kill -KILL "$(pids '^head .* ssh .* n1 ')"
    finish
    expect_status 0
    expect_stdout_unordered 'up 0 n1 0' 'up 1 n2 0' 'up 2 n3 0' 'up 0 n4 1' 'up 1 n2 1' 'up 2 n3 1'
    expect_clean
}

test_restart_leaves_out_a_host_that_is_off() { # nodes=3
    lab poweroff n1
    run mpilite --on-failure restart --start-timeout 6 -np 2 -host 'n[1-3]' sh -c 'echo "$(hostname) $MPILITE_RESTART"'
    expect_status 0
    expect_stdout_unordered 'n3 0' 'n2 0'
    expect_match "$ERR" '^mpilite: n1: ' 'starting without the hosts that failed'
}

test_continue_runs_nothing_on_a_node_that_failed_to_join() {
    lab firewall head 'ip saddr 198.18.0.2 reject' 'ip6 saddr fd00:1ab::2 reject'
    start mpilite --on-failure continue --link tcp -host n1,n2 "${WAITER[@]}"
    wait_for 30 has_lines 1 '^up 0' "$JOB_OUT"
    wait_for 5 count_is 0 '^n2 .* sh -c'
    touch go
    finish
    expect_status 125
    expect_message '^mpilite: n2: cannot connect to its parent by TCP'
    expect_equal "$(grep '^done' "$OUT")" 'done 0'
}
