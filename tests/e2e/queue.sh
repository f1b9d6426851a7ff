# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# --queue: jobs of one user that share the hosts' slots.
# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"
# shellcheck source=tests/lib/pty.sh
source "$SOURCE/tests/lib/pty.sh"

declare -A pid_of=()

# enqueue NAME OPTION...: each rank adds "NAME HOST" to the file log, and waits for the file NAME.go.
enqueue() {
    start mpilite --queue -host n1:2,n2:2 --name "$@" sh -c \
        'echo "$0 $MPILITE_HOST" >>log; until [ -e "$0.go" ]; do sleep 0.05; done' "$1"
    pid_of[$1]=$PID
    wait_for 10 job_is "$1" 'queued|running'
}

job_is() {
    mpilite --jobs --json | jq -se --arg name "$1" --arg state "$2" \
        'any(.name == $name and (.state | test($state)))' >/dev/null
}

release() {
    touch "$1.go"
    finish "${pid_of[$1]}"
    expect_success
}

expect_log() {
    wait_for 10 has_lines $# . log
    expect_file <(sort log) "$@"
    : >log
}

test_jobs_take_free_slots_in_turn() {
    enqueue a -np 1
    enqueue b -np 2
    expect_log 'a n1' 'b n1' 'b n2'
    enqueue large -np 4
    # One slot is free, but the large job came first.
    enqueue small -np 1
    release a
    holds_for 0.3 job_is small queued
    release b
    expect_log 'large n'{1,1,2,2}
    job_is small queued
    release large
    expect_log 'small n1'
    release small
    expect_clean
}

test_stopped_waiter_is_passed() {
    enqueue holder
    enqueue stopped
    expect_log 'holder n'{1,1,2,2}
    kill -TSTP "${pid_of[stopped]}"
    wait_for 5 is_in_state "${pid_of[stopped]}" T
    release holder
    run timeout 20 mpilite --queue -host n1:2,n2:2 true
    expect_success
    kill -CONT "${pid_of[stopped]}"
    expect_log 'stopped n'{1,1,2,2}
    release stopped
    expect_clean
}

# The third job's number goes round to GPU 0, which then looks free to the fourth.
test_gpu_that_another_job_took_by_going_round() {
    local name gpu=(-np 1 -genv CUDA_VISIBLE_DEVICES '0,1' --gpus-per-rank 1 -host n1:4)
    for name in a b c; do
        start mpilite --queue "${gpu[@]}" sh -c 'echo $0 $CUDA_VISIBLE_DEVICES >>log; until [ -e $0.go ]; do sleep 0.05; done' "$name"
        pid_of[$name]=$PID
        wait_for 10 has_lines 1 "^$name" log
    done
    expect_log 'a 0' 'b 1' 'c 0'
    release a
    run mpilite --queue "${gpu[@]}" --nooversubscribe true
    expect_status 2
    expect_message 'ranks share GPUs'
    release b
    touch c.go
    finish "${pid_of[c]}"
    expect_message 'ranks share GPUs'
}

test_gpus_are_counted_apart_from_slots() {
    local gpus=(--queue -np 1 -genv CUDA_VISIBLE_DEVICES '0,1,2,3' --gpus-per-rank 2 -host n1:4)
    start mpilite "${gpus[@]}" sh -c 'echo $CUDA_VISIBLE_DEVICES >log; until [ -e a.go ]; do sleep 0.05; done'
    pid_of[a]=$PID
    expect_log 0,1
    run mpilite "${gpus[@]}" printenv CUDA_VISIBLE_DEVICES
    expect_stdout 2,3
    release a
}

test_job_that_can_never_fit() {
    MPILITE_QUEUE=1 run mpilite -host n1:2,n2:2 -np 5 true
    expect_status 2
    expect_message 'these 5 can never fit: the hosts have room for 4'
    expect_clean
}

test_max_slots_holds_for_a_host_that_one_job_has_to_itself() {
    printf '%s\n' 'n1 slots=1 max_slots=2' 'n2 slots=1 max_slots=3' >hosts
    run mpilite --queue -hostfile hosts -ppn 3 -np 6 true
    expect_status 2
    expect_message 'these 6 can never fit: the hosts have room for 5'
    run mpilite --queue -hostfile hosts -ppn 3 -np 5 sh -c 'echo $MPILITE_HOST'
    expect_success
    expect_stdout_unordered n1 n1 n2 n2 n2
}

test_waiting_job() {
    enqueue holder
    enqueue killed -np 1
    enqueue signalled -np 1
    enqueue timed -np 1 --timeout 1.5
    run mpilite --kill killed
    expect_success
    finish "${pid_of[killed]}"
    expect_status 143
    kill -KILL "${pid_of[signalled]}"
    finish "${pid_of[signalled]}"
    pty_start mpilite --queue -host n1:2 -np 1 echo 'my turn'
    pty_expect 'queued: behind job'
    holds_for 1.6 job_is timed queued
    touch timed.go
    release holder
    release timed
    pty_expect 'my turn'
    pty_finish
    expect_no_match log 'killed|signalled'
    wait_for 5 is_clean
}

# The next job must find none of the last one's ranks, which ignore SIGTERM.
test_slots_are_free_only_once_the_nodes_are_clean() { # each=front,agent,both
    start_job 2 --queue --grace 0.5 --node-timeout 1 -host n1:2 sh -c 'trap "" TERM; echo ready; exec sleep 617'
    local first=$PID agent
    agent=$(roles head agent)
    start mpilite --queue --name next -host n1:2 -np 1 sh -c '! pgrep -fx "sleep 617"'
    wait_for 10 job_is next queued
    case $1 in
    front) kill -KILL "$first" ;;
    agent) kill -KILL "$agent" ;;
    both) kill -STOP "$first" "$agent" && kill -KILL "$first" "$agent" ;;
    esac
    finish
    expect_success
    finish "$first"
    run mpilite --jobs --json
    expect_stdout
}

test_restart_and_spawn_keep_to_the_jobs_slots() {
    use_mpi ompi4
    enqueue holder -np 2
    expect_log 'holder n1' 'holder n1'
    run mpilite --queue -host n1:2,n2:2 -np 1 --on-failure restart sh -c 'echo $MPILITE_HOST; [ $MPILITE_RESTART = 1 ]'
    expect_status 0
    expect_stdout n2 n2
    printf '#!/bin/sh\necho $MPILITE_HOST >spawned\nexec %s\n' "$MPI/dynamic" | install /dev/stdin child
    run mpilite --queue --timeout 30 -host n1:2,n2:2 -np 1 "$MPI/dynamic" other ./child
    expect_file spawned n2
    release holder
}

test_restart_waits_for_other_slots_when_its_host_is_lost() {
    enqueue holder -np 2
    enqueue moved -np 2 --on-failure restart --node-timeout 1 --grace 0.2
    expect_log 'holder n'{1,1} 'moved n'{2,2}
    login_fails n2 'No route to host'
    kill_roles n2 agent
    wait_for 20 job_is moved queued
    release holder
    expect_log 'moved n'{1,1}
    touch moved.go
    finish "${pid_of[moved]}"
    expect_status 0
}

test_stopped_waiter_can_be_killed() { # each=pid,group
    enqueue holder
    enqueue stopped
    enqueue third
    expect_log 'holder n'{1,1,2,2}
    if [[ $1 == pid ]]; then kill -STOP "${pid_of[stopped]}"; else kill -STOP -- "-${pid_of[stopped]}"; fi
    release holder
    expect_log 'third n'{1,1,2,2}
    run mpilite --kill stopped
    expect_success
    finish "${pid_of[stopped]}"
    expect_status 143
    release third
    expect_clean
}

# With its helper frozen, the waiting job's front is the only one to answer.
test_caller_that_says_nothing_gives_way_to_the_next() { # kills
    enqueue holder
    enqueue waiter
    local id
    id=$(mpilite --jobs --json | jq -r 'select(.name == "waiter").job')
    hold "$(pgrep -P "${pid_of[waiter]}")"
    start socat -u UNIX-CONNECT:"/tmp/mpilite-$UID/$id" -
    finish
    expect_success
    run mpilite --kill waiter
    expect_success
    finish "${pid_of[waiter]}"
    expect_status 143
    release holder
}

# The third job comes at once, before the others can have made their files again.
test_tmp_is_cleaned() { # each=directory,files
    enqueue holder
    enqueue second
    expect_log 'holder n'{1,1,2,2}
    if [[ $1 == files ]]; then rm /tmp/mpilite-*/*; else rm -r /tmp/mpilite-*; fi
    enqueue third
    wait_for 10 job_is second queued
    holds_for 2 test ! -s log
    release holder
    expect_log 'second n'{1,1,2,2}
    rm -r /tmp/mpilite-*
    run mpilite --kill all
    expect_success
    finish "${pid_of[second]}"
    expect_status 143
    finish "${pid_of[third]}"
    expect_status 143
    expect_file log
    expect_clean
}

test_job_inside_a_job_gets_its_slots() {
    start mpilite --queue --name outer -host n1:2 -np 1 sh -c 'until [ -e go ]; do sleep 0.05; done
        mpilite -np 1 mpilite --queue -host n1:2 echo inner'
    local outer=$PID
    wait_for 10 job_is outer running
    enqueue later -host n1:2
    touch go
    finish "$outer"
    expect_success
    expect_stdout inner inner
    release later
}

all_are_queued() {
    (($(prlimit --nofile=30:30 mpilite --jobs | grep -c queued) == 60))
}

test_more_jobs_than_open_files() {
    enqueue holder
    for _ in {1..60}; do start mpilite --queue -host n1 touch ran; done
    wait_for 40 all_are_queued
    run prlimit --nofile=30:30 mpilite --kill all
    expect_success
    [[ ! -e ran ]] || fail 'a job started in the slots of one that was killed'
    wait_for 10 is_clean
}

test_inner_job_that_needs_another_jobs_slots_is_refused() {
    enqueue other -np 1
    run mpilite --queue -host n1:2 -np 1 mpilite --queue -host n1:2 true
    expect_status 125
    expect_match "$ERR" 'this job runs inside job .*give the outer job enough'
    release other
}
