# shellcheck shell=bash disable=SC2016 # the ranks expand their own variables
# How a job ends: its status, the signals that end it, and that nothing is left.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

test_first_failure_decides_within_a_second() { # kills alone
    start_job 3 "${HOSTS[@]}" sh -c 'trap "exit 7" ALRM; echo ready; sleep 600 & wait'
    kill -ALRM "$(pids '^n2 .* S sh -c')"
    finish
    expect_status 7
    expect_within 1
    expect_message 'rank 2 on n2' 'status 7'
    expect_clean
}

test_status_is_the_same_every_time() { # kills limit=180
    local round status rounds=500
    ! $SANITIZED || rounds=25
    use_own_binary
    for ((round = 1; round <= rounds; round++)); do
        status=0
        mpilite -host n1,n2 bash -c 'ask() { echo "$1" >&"$PMI_FD"; read -r -u "$PMI_FD"; }
            ask "cmd=init pmi_version=1 pmi_subversion=1"; ask cmd=barrier_in; exit 3' 2>errors || status=$?
        ((status == 3)) || fail "status $status in round $round: $(<errors)"
    done
    expect_clean
}

test_every_rank_exits_after_mpi_init() { # kills
    use_mpi mpich4
    for _ in {1..5}; do
        run mpilite --timeout 30 -host n1,n2 "$MPI/basic" exit 3
        expect_status 3
    done
    expect_clean
}

# n2's keeper is stopped, so the exit there is heard only after the abort that it causes.
test_exit_overtaken_by_an_abort() { # kills each=library,user
    local code=674876943 status=3
    [[ $1 == library ]] || code=42 status=42
    start_job 3 -host n1,n2,n3 bash -c 'trap "exit 3" USR1; trap "exit 9" TERM
        trap "echo cmd=abort exitcode=$0 >&$PMI_FD" USR2; echo ready; while :; do sleep 0.05; done' "$code"
    local ranks
    mapfile -t ranks < <(pgrep -P "$(roles n1 keeper)" && pgrep -P "$(roles n2 keeper)")
    kill -STOP "$(roles n2 keeper)"
    kill -USR1 "${ranks[1]}"
    wait_for 5 is_in_state "${ranks[1]}" gone
    kill -USR2 "${ranks[0]}"
    finish
    expect_status "$status"
}

test_crash_overtaken_by_a_library_abort() { # kills
    start_job 2 -host n1,n2 bash -c 'trap "echo cmd=abort exitcode=674876943 >&$PMI_FD" USR2
        echo ready; while :; do sleep 0.05; done'
    local ranks
    mapfile -t ranks < <(pgrep -P "$(roles n1 keeper)" && pgrep -P "$(roles n2 keeper)")
    kill -STOP "$(roles n2 keeper)"
    kill -SEGV "${ranks[1]}"
    wait_for 5 is_in_state "${ranks[1]}" gone
    kill -USR2 "${ranks[0]}"
    finish
    expect_status 139
    expect_match "$ERR" '^mpilite: rank 1 on n2 was killed by SIGSEGV$'
}

has_no_keeper() {
    [[ ! $(roles head keeper) ]]
}

# The ranks have exited, and their last output waits in mpilite for a reader that takes none.
test_job_lasts_until_its_output_is_written() { # kills each=timeout,kill
    local limit=0 status=143
    [[ $1 == kill ]] || limit=3 status=124
    mkfifo pipe
    start sh -c 'exec sleep 60 <pipe'
    local reader=$PID
    start sh -c 'exec "$@" >pipe' sh mpilite --name sim --events events --timeout "$limit" --grace 1 seq 30000
    wait_for 10 has_lines 1 '"exit"' events
    wait_for 10 has_no_keeper
    if [[ $1 == kill ]]; then
        mpilite --jobs --json >listed
        expect_json listed '.[] | [.name, .state]' '["sim","ending"]'
        mpilite --kill sim
    fi
    finish
    expect_status "$status"
    expect_json events '.[-1] | [.event, .status]' "[\"end\",$status]"
    kill "$reader"
}

test_rank_leaves_others_waiting_in_mpi_init() { # kills
    use_mpi mpich4
    run mpilite --timeout 30 -host n1 "$MPI/basic" allreduce : -host n2 true
    expect_status 1
    expect_message 'rank 1 on n2' MPI_Init
    expect_clean
}

test_signal_reaches_ranks_as_itself() { # kills each=INT,TERM,HUP,QUIT
    start_job 3 --grace 30 "${HOSTS[@]}" bash -c '
        for name in INT TERM HUP QUIT; do trap "echo heard $name; exit" $name; done
        echo ready; while :; do read -r -t 0.05 -u "$PMI_FD"; done'
    kill "-$1" "$PID"
    finish
    expect_status $((128 + $(kill -l "$1")))
    expect_stdout ready ready ready "heard $1" "heard $1" "heard $1"
    expect_stderr
    expect_within 10
    expect_clean
}

test_handlers_get_the_grace_and_no_more_than_they_need() { # kills
    start_job 3 --grace 20 "${HOSTS[@]}" sh -c 'trap "sleep 10; echo saved; exit" TERM; echo ready; sleep 600 & wait'
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_stdout ready ready ready saved saved saved
    expect_within 15
    expect_clean
}

test_handler_outlives_its_wrapper() { # kills each=sh,timeout
    local wrapper=(sh -c '"$@"; true' -)
    [[ $1 == sh ]] || wrapper=(sh -c 'timeout 600 "$@"; true' -)
    start_job 3 --grace 30 "${HOSTS[@]}" "${wrapper[@]}" \
        sh -c 'trap "trap \"\" TERM; sleep 0.5; echo saved; exit" TERM; echo ready; sleep 600 & wait'
    kill -TERM "$PID"
    finish
    expect_stdout ready ready ready saved saved saved
    expect_within 10
    expect_clean
}

test_kill_follows_the_grace() { # kills
    start_job 8 --grace 1 -np 8 "${HOSTS[@]}" unruly daemon
    wait_for 5 count_is 16 ' S unruly daemon'
    local began
    began=$(now_ms)
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_clean
    (($(now_ms) - began >= 1000)) || fail "the grace was cut short"
    expect_within 4
}

test_rank_that_forks_without_pause() { # kills each=swarm,hop,swarm-keeper,hop-keeper
    start_job 2 --grace 0.1 -host localhost,n1 flock -s held unruly "${1%-*}"
    if [[ $1 == *-keeper ]]; then kill_roles head keeper; else kill -TERM "$PID"; fi
    finish
    if [[ $1 == *-keeper ]]; then expect_status 125; else expect_status 143; fi
    # A process that keeps changing its pid slips through any listing.
    flock -n -x held true || fail "something still holds the lock that the job inherited"
    expect_clean
}

test_stopped_ranks_run_their_handlers() { # kills
    start_job 3 --grace 30 "${HOSTS[@]}" sh -c 'trap "echo saved; exit" TERM; echo ready; kill -STOP $$'
    wait_for 10 all_stopped ' . sh -c'
    kill -TERM "$PID"
    finish
    expect_stdout ready ready ready saved saved saved
    expect_clean
}

test_second_ctrl_c_skips_the_grace() { # kills
    pty_start mpilite --grace 60 -host localhost,n1 \
        sh -c 'trap "echo ignoring" INT TERM; echo ready; while :; do sleep 0.1; done'
    pty_expect ready
    pty_expect ready
    pty_send $'\x03'
    pty_expect ignoring
    pty_expect ignoring
    pty_send $'\x03'
    pty_finish
    expect_status 130
    expect_within 3
    expect_clean
}

test_ctrl_c_stops_a_shell_loop() { # kills
    pty_start bash -c 'for round in 1 2; do mpilite -host n1 unruly plain; echo again; done'
    pty_expect ready
    pty_send $'\x03'
    pty_finish
    expect_status 130
    expect_no_match "$SCREEN" again
    expect_clean
}

test_closing_the_terminal() { # kills
    pty_start mpilite --grace 0.2 "${HOSTS[@]}" unruly daemon
    pty_expect ready
    pty_hangup
    pty_finish
    expect_status 129
    expect_clean
}

test_sigkill_to_the_front() { # kills each=pid,group
    start_job 6 --grace 0.2 "${HOSTS[@]}" -np 3 sh -c 'sleep 600 & echo ready; wait' : -np 3 unruly daemon
    if [[ $1 == pid ]]; then kill -KILL "$PID"; else kill -KILL -- "-$PID"; fi
    finish
    expect_status 137
    wait_for 5 is_clean
}

test_sigkill_to_a_role() { # kills each=head-agent,head-keeper,head-both,n2-agent,n2-keeper
    local node=${1%-*} name=${1#*-}
    start_job 6 --grace 0.2 "${HOSTS[@]}" -np 3 sh -c 'sleep 600 & echo ready; wait' : -np 3 unruly daemon
    kill_roles "$node" "${name/both/.*}"
    finish
    expect_status 125
    expect_message "${node/head/(head|localhost)}"
    expect_equal "$(procs 'unruly|sleep')" ''
    wait_for 2 is_clean
}

# The lifelines end the ranks' groups. Daemons and files are left to --clean.
test_sigkill_to_every_role_at_once() { # kills
    local victims
    start_job 6 "${HOSTS[@]}" -np 3 bash -c 'for fd in {3..30}; do exec {fd}>&-; done
        trap "" HUP TERM IO; sleep 600 & echo ready; kill -STOP 0' : -np 3 unruly daemon
    wait_for 10 count_is 6 ' T '
    mapfile -t victims < <(pids '^[^ ]+ [0-9]+ . [^ ]*mpilite ')
    expect_equal "${#victims[@]}" 7
    kill -STOP "${victims[@]}"
    kill -KILL "${victims[@]}"
    finish
    wait_for 5 count_is 3
    count_is 3 'unruly daemon'
    run mpilite --clean
    expect_success
    expect_clean
}

# As a service manager or a scheduler does.
test_term_to_every_role() { # kills
    local victims
    start_job 2 -np 2 sh -c 'trap "echo saved; exit" TERM; echo ready; sleep 600 & wait'
    mapfile -t victims < <(roles head '.*')
    kill -TERM "${victims[@]}" "$PID" 2>/dev/null || true
    finish
    expect_status 143
    expect_stdout ready ready saved saved
    expect_clean
}

test_frozen_agent_and_keeper_do_not_delay_the_end() { # kills
    start_job 1 unruly plain
    kill -STOP "$(roles head agent)" "$(roles head keeper)"
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_stderr
    expect_clean
}

test_daemons_end_with_the_job() { # kills
    run mpilite --grace 30 "${HOSTS[@]}" sh -c 'setsid sleep 600 & env -i setsid sleep 600 & exit 0'
    expect_success
    expect_within 5
    expect_clean
}

test_keep_orphans_after_a_normal_end() { # kills
    local orphans
    run mpilite --keep-orphans "${HOSTS[@]}" sh -c 'setsid sleep 600 & sleep 600 & exit 0'
    expect_success
    wait_for 5 count_is 6 ' S sleep 600'
    run mpilite --clean "${HOSTS[@]}"
    expect_success
    expect_stdout
    mapfile -t orphans < <(pids)
    expect_equal "${#orphans[@]}" 6
    kill "${orphans[@]}"
}

test_keep_orphans_keeps_none_after_a_failure() { # kills each=abort,continue
    run mpilite --keep-orphans --on-failure "$1" "${HOSTS[@]}" sh -c 'setsid sleep 600 & exit $MPILITE_RANK'
    expect_status 1 2
    expect_clean
}

test_timeout() { # kills
    run mpilite --timeout 2 "${HOSTS[@]}" sleep 600
    expect_status 124
    expect_message '2 s' --timeout
    ((ELAPSED_MS >= 2000)) || fail "it ended after $ELAPSED_MS ms"
    expect_within 5
    expect_clean
}

test_other_signals_are_passed_on() { # kills
    local name names=(USR1 USR2 ALRM VTALRM PROF XCPU PWR IO RTMIN RTMIN+1 RTMAX)
    start_job 3 "${HOSTS[@]}" bash -c 'for name; do trap "echo heard $name" $name; done
        echo ready; until [ -e over ]; do (trap "" "$@"; sleep 0.05) & wait; done 2>/dev/null' - "${names[@]}"
    for name in "${names[@]}"; do
        kill -s "$name" "$PID"
        wait_for 10 has_lines 3 "^heard ${name/+/.}\$" "$JOB_OUT"
    done
    touch over
    finish
    expect_success
    expect_equal "$(grep -c heard "$OUT")" $((3 * ${#names[@]}))
}

test_nohup() { # kills
    start nohup mpilite "${HOSTS[@]}" sh -c 'echo ready; until [ -e over ]; do sleep 0.05; done'
    wait_for 20 has_lines 3 ready "$JOB_OUT"
    kill -HUP -- "-$PID"
    touch over
    finish
    expect_success
}

test_ranks_start_afresh_whatever_was_inherited() {
    run env --ignore-signal=CHLD,INT,PIPE --block-signal=TERM,USR1 mpilite "${HOSTS[@]}" \
        awk '/^Sig(Blk|Ign)/ { print $1, $2 + 0 } /^NSpid/ { pid = $NF } /^NSpgid/ { print "leader", $NF == pid }
            /^NSsid/ { print "session", $NF == pid }' /proc/self/status
    expect_success
    expect_equal "$(sort -u "$OUT" | xargs)" 'SigBlk: 0 SigIgn: 0 leader 1 session 0'
}

# One is busy, and one belongs to another job.
test_children_inherited_through_exec_are_spared() { # kills each=front,agent,keeper,both
    local bystanders
    start bash -c 'nice -n 19 sh -c "while :; do :; done; bystander" & MPILITE_JOB=a123456789 setsid sleep 601 &
        exec mpilite --grace 0.2 -host localhost,n1 unruly daemon'
    wait_for 20 has_lines 2 ready "$JOB_OUT"
    if [[ $1 == front ]]; then kill -TERM "$PID"; else kill_roles head "${1/both/.*}"; fi
    finish
    expect_status 143 125
    expect_within 4
    expect_equal "$(procs unruly)" ''
    mapfile -t bystanders < <(pids 'bystander|sleep 601')
    expect_equal "${#bystanders[@]}" 2
    kill "${bystanders[@]}"
}

test_shared_memory_of_killed_open_mpi_ranks() { # kills
    use_mpi ompi4
    start mpilite --timeout 40 -np 2 "$MPI/iterate" 1000 50
    wait_for 30 has_lines 1 '^step' "$JOB_OUT"
    [[ $(stray_files) == *vader_segment* ]]
    run mpilite --signal KILL "$PID"
    finish
    expect_status 137
    expect_clean
}

# A running program is the simplest mapped file.
test_shared_memory_that_was_never_announced() { # kills each=TERM,KILL
    cp "$(command -v unruly)" /dev/shm/mpich_shar_tmpOurs
    touch /dev/shm/mpich_shar_tmpOur /dev/shm/Intel_MPI_theirs
    start_job 1 /dev/shm/mpich_shar_tmpOurs plain
    run mpilite --signal "$1" "$PID"
    finish
    rm /dev/shm/mpich_shar_tmpOur /dev/shm/Intel_MPI_theirs
    expect_clean
}

keeper_has_pipes() {
    (($(find "/proc/$(roles head keeper)/fd" -lname 'pipe:*' | wc -l) == $1))
}

test_a_lifeline_goes_with_the_last_of_its_group() { # kills
    start_job 5 -np 5 sh -c 'pause() { until [ -e "$1" ]; do sleep 0.1; done; }
        echo ready; if [ "$MPILITE_RANK" = 0 ]; then pause end; else pause go & fi'
    wait_for 10 keeper_has_pipes 10
    touch go
    wait_for 10 keeper_has_pipes 2
    touch end
    finish
    expect_success
}

test_a_killed_keeper_costs_only_its_own_node() { # kills
    start_job 2 --on-failure continue --fanout 1 -host n1,n2 sh -c 'echo ready; exec sleep 600'
    kill_roles n1 keeper
    wait_for 10 has_lines 1 'lost n1' "$JOB_ERR"
    holds_for 0.5 count_is 1 '^n2 [0-9]+ . sleep 600'
    kill -TERM "$PID"
    finish
    expect_status 125
}

test_filter_of_a_ranks_output_gets_to_finish() { # each=sort,chain,late
    local -A filter=([sort]='sort -n >sorted' [chain]='sort -n | gzip -9 | gunzip >sorted' [late]='sleep 1; sort -n >sorted')
    local lines=2000000
    [[ $1 != late ]] || lines=100
    seq "$lines" | shuf >numbers
    run mpilite -host n1 bash -c "exec > >(${filter[$1]}); cat numbers"
    expect_success
    seq "$lines" | cmp - sorted
    expect_clean
}

test_daemon_does_not_hold_up_the_job() { # kills each=idle,busy,pipeline,fed
    local -A daemon=([idle]='sleep 600' [busy]='yes >/dev/null <&3' [pipeline]='yes | cat >/dev/null'
        [fed]='echo | { read -r _; sleep 600; }')
    run mpilite --grace 30 -host n1 sh -c "exec 3<&0; ${daemon[$1]} &" < <(:)
    expect_success
    expect_within 5
    expect_clean
}

test_filter_that_never_ends_is_named_and_can_be_ended() { # kills
    start mpilite --grace 1 -host n1 bash -c 'exec > >(exec md5sum /dev/zero)'
    wait_for 30 has_lines 1 'n1: warning: the ranks have ended, and md5sum is still working on their output' "$JOB_ERR"
    kill "$PID"
    finish
    expect_status 143
    expect_clean
}
