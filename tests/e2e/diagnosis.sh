# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Why a job died or stalled, and what it used. tests/board/jobs.sh has the kernel's kill for memory.
# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

# Rank 1's child takes 64 MiB and 0.3 s of CPU time, and then that rank fails.
WORK=(sh -c '[ $MPILITE_RANK = 1 ] || exec sleep 600; python3 -c "
import time
kept = b\"x\" * (64 << 20)
while time.process_time() < 0.3: pass"; exit 3')

test_summary_after_a_failure() {
    run mpilite --summary --events log -host n1,n2 "${WORK[@]}"
    expect_status 3
    expect_match "$ERR" '^mpilite: RANK +HOST +STATUS +WALL +CPU +PEAK$' '^mpilite: 0 +n1 +143 +[0-9.]+ s +0\.0[0-9] s +[0-9]+\.[0-9]M$' \
        '^mpilite: 1 +n2 +3 +[0-9.]+ s +0\.[3-9][0-9] s +[6-9][0-9]\.[0-9]M$' \
        '^mpilite: balance: the mean CPU time is 5[0-9]% of the most; the most is .* \(rank 1 on n2\); the least .* \(rank 0 on n1\); .*M \(rank 1 on n2\)$'
    expect_json log '.[] | select(.event == "exit") | [.rank, .cpu_seconds >= 0.3, .peak_memory_bytes >= 67108864]' \
        '[1,true,true]' '[0,false,false]'
}

test_summary_counts_the_program_of_a_wrapper_that_was_ended() {
    start_job 1 --summary -host n1 sh -c 'python3 -uc "
import time
kept = b\"x\" * (64 << 20)
while time.process_time() < 0.35: pass
print(\"ready\")
time.sleep(600)"; true'
    kill -TERM "$PID"
    finish
    expect_match "$ERR" '^mpilite: 0 +n1 +143 +[0-9.]+ s +0\.[3-5][0-9] s +[6-9][0-9]\.[0-9]M$'
}

test_summary_of_many_ranks_is_by_host() {
    run mpilite --summary -host n1:8,n2:8 true
    expect_match "$ERR" '^mpilite: RANK +HOST' '^mpilite: 15 +n2 '
    run mpilite --summary -host n1:9,n2:8 true
    expect_status 0
    expect_match "$ERR" '^mpilite: RANKS +HOST' '^mpilite: 9 +n1 +0 ' '^mpilite: 8 +n2 +0 ' 'balance: .*\(rank [0-9]+ on n[12]\)'
    expect_equal "$(wc -l <"$ERR")" 4
}

test_ordinary_kill_and_core_file() {
    run mpilite sh -c 'kill -KILL $$'
    expect_stderr 'mpilite: rank 0 on localhost was killed by SIGKILL'
    # Whether a core is dumped depends on this machine's settings, so the same crash is first tried alone.
    local crash='ulimit -c $(ulimit -Hc); kill -SEGV $$' words
    words=$(python3 -c 'import os, sys; print(" and left a core file" * os.WCOREDUMP(os.system(sys.argv[1])))' "$crash")
    run mpilite sh -c "$crash"
    expect_stderr "mpilite: rank 0 on localhost was killed by SIGSEGV$words"
}

test_deadlock_is_shown_and_ended() {
    use_mpi mpich4
    run mpilite --timeout 60 --stall-timeout 4 --events log -np 3 "$MPI/basic" deadlock
    expect_status 124
    expect_match "$ERR" 'the job has stalled: no rank has written for 4 s' '^mpilite: ranks 0-2 on localhost: basic is ' \
        '^mpilite:   #0  P?MPI_Recv' '^mpilite:   #1  main at .*basic.c'
    expect_json log '.[] | select(.event == "stall") | .seconds' 4
    expect_clean
}

test_stall_restarts_the_job() {
    run mpilite --stall-timeout 1 --on-failure restart -host n1 sh -c '[ $MPILITE_RESTART = 1 ] || exec sleep 600'
    expect_status 0
    expect_match "$ERR" stalled 'restarting \(1 of 3\)'
}

test_stall_outweighs_an_outlived_failure() {
    run mpilite --stall-timeout 1 --on-failure continue -np 1 false : -np 1 sleep 600
    expect_status 124
}

test_what_is_no_stall() { # each=dots,suspension,reader
    case $1 in
    dots) run mpilite --stall-timeout 2 -host n1,n2 sh -c 'for i in $(seq 30); do sleep 0.1; [ $MPILITE_RANK = 0 ] || printf .; done' ;;
    suspension)
        start_job 1 --stall-timeout 2 -host n1 sh -c 'until [ -e go ]; do echo ready; sleep 0.1; done'
        mpilite --suspend
        holds_for 3 all_stopped 'n1 .* sh -c'
        touch go
        mpilite --resume
        finish
        ;;
    reader) run bash -o pipefail -c 'mpilite --stall-timeout 1.5 -host n1 head -c 30M /dev/zero | (sleep 3; wc -c)' ;;
    esac
    expect_success
}

test_stacks_at_the_timeout() {
    run mpilite --timeout 1.5 --get-stack-traces -host n1,n2 sleep 600
    expect_status 124
    expect_match "$ERR" 'ran out of its 1.5 s' '^mpilite: ranks 0-1 on n\[1-2\]: sleep is sleeping'
    expect_clean
}

test_only_job_needs_no_name() {
    run mpilite --ps
    expect_status 1
    expect_message 'no job of yours runs'
    start_job 1 sh -c 'echo ready; exec sleep 600'
    run mpilite --ps --json
    expect_json "$OUT" '.[].command' 'sleep 600'
    run mpilite --jobs --json
    expect_json "$OUT" '.[].directory' "$PWD"
    run mpilite --kill
    expect_status 2
    start_job 1 sh -c 'echo ready; exec sleep 600'
    run mpilite --stacks
    expect_status 1
    expect_message 'several jobs run, so name one: '
    run mpilite --kill all
    expect_success
}

test_output_files_get_their_directories() {
    run mpilite -np 2 -outfile-pattern 'logs/%r/out' printenv MPILITE_RANK
    expect_success
    expect_file logs/1/out 1
    run mpilite --output file=x:nocopy printenv MPILITE_JOB
    expect_success
    expect_file "x.$(cat x.*.0.out).0.err"
}
