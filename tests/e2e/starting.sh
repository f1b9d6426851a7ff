# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Starting many ranks and many worlds on one node, and an mpilite inside a job.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

# For bash ranks: `spawn PROGRAM` starts a world of one rank, and returns when that runs.
SPAWN='ask() { printf "$1" >&$PMI_FD; read -r _ <&$PMI_FD; }
    ask "cmd=init pmi_version=1 pmi_subversion=1\n"
    spawn() {
        ask "mcmd=spawn\nnprocs=1\nexecname=$1\ntotspawns=1\nspawnssofar=1\nargcnt=0\npreput_num=0\ninfo_num=0\nendcmd\n"
    }
'

# strace holds up each exec of the program for 0.1 s.
test_steady_start_may_outlast_the_start_timeout() {
    cp /bin/true slow
    ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 run strace -f -o /dev/null -P "$PWD/slow" -e trace=execve \
        -e inject=execve:delay_enter=100ms mpilite --start-timeout 2 -np 30 "$PWD/slow"
    expect_success
    ((ELAPSED_MS > 2000))
}

test_spawned_rank_takes_a_free_node_rank() {
    printf '#!/bin/sh\necho "$MPILITE_WORLD $OMPI_COMM_WORLD_NODE_RANK"; until [ -e "end$MPILITE_WORLD" ]; do sleep 0.02; done\n' |
        install -m 755 /dev/stdin child
    run mpilite -q --timeout 30 --events log -np 1 bash -c "$SPAWN"'spawn ./child; spawn ./child; touch end1
        until grep -q \"exit\" log; do sleep 0.02; done; spawn ./child; touch end2 end3; ask "cmd=finalize\n"'
    expect_success
    expect_stdout_unordered '1 1' '2 2' '3 1'
}

test_finished_spawns_cost_little_memory() {
    local role
    start mpilite -q -genv MODULES="$(printf %050000d 0)" -host n1 -np 1 bash -c \
        "$SPAWN"'for _ in {1..300}; do spawn /bin/true; done; echo ready; exec sleep 600'
    wait_for 50 has_lines 1 ready "$JOB_OUT"
    wait_for 5 count_is 2 '^n1 .*--agent'
    for role in $(pids '^n1 .*--agent') $(role_on head agent); do
        $SANITIZED || (($(peak_kib "$role") < 6144)) || fail "process $role has used $(peak_kib "$role") KiB"
    done
    kill -TERM "$PID"
    finish
}

# When the head's agent and keeper die together, the front has to find their directory by itself.
test_front_tries_no_directory_that_was_not_used() { # kills
    mkdir unused
    TMPDIR=$PWD/unused ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 start mpilite sh -c 'echo ready; exec sleep 600'
    wait_for 20 has_lines 1 ready "$JOB_OUT"
    # Only the front and its helpers are traced, since strace gives up if a tracee is killed as it stops.
    strace -f -o calls -e trace=%file -p "$PID" 2>attached &
    local tracer=$!
    wait_for 10 has_lines 1 attached attached
    kill_roles head 'agent|keeper'
    finish
    expect_status 125
    wait "$tracer"
    expect_match calls '/dev/shm/mpilite-[0-9a-f]{10}-'
    expect_no_match calls '/unused/mpilite-[0-9a-f]{10}-'
    expect_clean
}

# The inner job's grace outlasts the outer's, so the outer keeper has to kill it.
test_mpilite_inside_a_job_leaves_nothing() { # kills each=launcher,keeper
    touch input
    start mpilite --grace 0.2 -host n1 sh -c 'echo "$PPID"; exec "$@"' - \
        mpilite --grace 60 --stage input sh -c 'trap "" TERM; echo ready; exec sleep 600'
    wait_for 20 has_lines 1 ready "$JOB_OUT"
    if [[ $1 == launcher ]]; then kill -TERM "$PID"; else kill -KILL "$(head -n 1 "$JOB_OUT")"; fi
    finish
    expect_status 143 125
    expect_clean
}

# The script stands for a site's wrapper, whose own child is the one that hangs.
test_scontrol_that_hangs_is_given_up() { # kills each=deadline,TERM,KILL
    mkdir bin
    printf '%s\n' '#!/bin/sh' 'sleep 600; exit 1' | install /dev/stdin bin/scontrol
    unset MPILITE_RSH
    PATH=$PWD/bin:$PATH SLURM_JOB_ID=1 SLURM_GPUS=1 SLURM_JOB_NODELIST=localhost \
        start mpilite --start-timeout "$([[ $1 == deadline ]] && echo 2 || echo 50)" echo ran
    if [[ $1 != deadline ]]; then
        wait_for 20 count_is 1 ' sleep 600$'
        kill -"$1" "$PID"
    fi
    finish
    if [[ $1 == deadline ]]; then
        expect_status 0
        expect_stdout ran
        expect_message 'scontrol has not answered for 2 s.*--start-timeout'
        expect_clean
    else
        expect_status $((128 + $(kill -l "$1")))
        wait_for 5 count_is 0 ' sleep 600$'
        mpilite --jobs
    fi
}
