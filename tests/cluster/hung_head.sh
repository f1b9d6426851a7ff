# shellcheck shell=bash disable=SC2016 # the inner shells expand these
# Files on the launching host that hang. A stopped bindfs stands in for a dead file server.

# serve [DIRECTORY [OPTION]...]: mounts `real` there, or on `nfs`. Sets SERVER.
serve() {
    on head mkdir real nfs
    AS=root start bindfs -f -o nonempty "${@:2}" real "${1:-nfs}"
    SERVER=$PID
    wait_for 10 on head grep -q " $(realpath "${1:-nfs}") fuse" /proc/mounts
}

hang() {
    kill -STOP "$SERVER"
    wait_for 5 is_in_state "$SERVER" T
}

is_listed() {
    mpilite --jobs | grep -q " sim "
}

# end_by timeout|INT|TERM|kill PATH: the job, which is named sim, ends so in time, and a message names the path.
end_by() {
    local status=143
    case $1 in
    timeout) status=124 ;;
    kill) wait_for 10 is_listed && mpilite --kill sim ;;
    *) kill "-$1" "$PID" && status=$((128 + $(kill -l "$1"))) ;;
    esac
    finish
    expect_status "$status"
    expect_within 10
    expect_match "$ERR" "^mpilite: gave up waiting for [^ ]*$2; "
    count_is 0 '^n[12] '
    count_is 0 '[0-9] . sleep 600'
    # What the kernel holds in a call to the server goes with that.
    [[ ! ${SERVER-} ]] || kill -KILL "$SERVER"
    wait_for 5 is_clean
}

# launch HOW WORDS...
launch() {
    local limit=0
    [[ $1 != timeout ]] || limit=3
    shift
    start "${WRAPPER[@]}" "$MPILITE" --name sim --timeout "$limit" --grace 1 "$@"
}
WRAPPER=()

# The ranks print once the file `go` exists, and then sleep.
LATE=(sh -c 'echo up; : >"up$MPILITE_RANK"; until [ -e go ]; do sleep 0.05; done; echo late; : >went; exec sleep 600')

hang_under_the_job() {
    wait_for 10 test -e up0 -a -e up1
    hang
    touch go
    wait_for 10 test -e went
}

test_output_file() { # each=timeout,INT,TERM,kill
    serve
    launch "$1" -outfile-pattern nfs/out -host localhost,n1 "${LATE[@]}"
    hang_under_the_job
    end_by "$1" nfs/out
}

# Some kernels release a killed process's pipes only after its close of the hung file has returned.
test_hung_writer_holds_no_pipe() {
    serve
    WRAPPER=(bash -o pipefail -c '"$@" | cat' bash)
    launch timeout -outfile-pattern nfs/out -host localhost,n1 "${LATE[@]}"
    hang_under_the_job
    wait_for 10 waits_in_the_kernel
    expect_equal "$(find "/proc/$(pgrep -x mpilite-helper)/fd" -lname 'pipe:*')" ''
    end_by timeout nfs/out
}

test_output_file_that_hangs_as_it_is_opened() {
    serve
    hang
    launch timeout --output-filename nfs/all -host localhost,n1 sleep 600
    end_by timeout nfs/all/1/rank.0/stdout
}

test_stdout() { # each=timeout,TERM
    serve
    WRAPPER=(sh -c 'exec "$@" >nfs/log' sh)
    launch "$1" -host localhost,n1 "${LATE[@]}"
    hang_under_the_job
    end_by "$1" nfs/log
}

test_stdin() {
    serve
    head -c 10M /dev/zero >real/input
    WRAPPER=(sh -c 'exec "$@" <nfs/input' sh)
    launch timeout -host localhost,n1 sh -c ': >"up$MPILITE_RANK"; until [ -e go ]; do sleep 0.05; done
        : >went; cat >/dev/null; exec sleep 600'
    hang_under_the_job
    end_by timeout nfs/input
}

test_streams_on_a_server_that_works() {
    serve
    seq 200000 >real/input
    run sh -c 'exec "$@" <nfs/input >nfs/log 2>nfs/errors' sh "$MPILITE" --on-failure restart --events nfs/events \
        -host n1 sh -c '[ "$MPILITE_RESTART" = 1 ] && exec cat; read -r _; exit 3'
    expect_success
    cmp real/input real/log
    expect_file real/errors 'mpilite: rank 0 on n1 exited with status 3' 'mpilite: restarting (1 of 3)'
    expect_equal "$(jq -r .event real/events | xargs)" 'start rank exit restart start rank exit end'
    kill "$SERVER"
}

test_event_log() { # each=timeout,TERM
    serve
    launch "$1" --events nfs/events --node-timeout 2 -host localhost,n1 "${LATE[@]}"
    hang_under_the_job
    # The job goes on meanwhile, and so does its output.
    mpilite --suspend sim
    mpilite --resume sim
    wait_for 5 has_lines 2 late "$JOB_OUT"
    end_by "$1" nfs/events
}

test_event_log_of_a_launcher_that_is_killed() { # each=quick,slow
    # The slow server is sure to be stopped in the middle of a write.
    if [[ $1 == slow ]]; then serve nfs --write-rate=1; else serve; fi
    launch KILL --events nfs/events -host localhost,n1 "${LATE[@]}"
    hang_under_the_job
    kill -KILL "$PID"
    wait_for 10 all_are_killed
    [[ $1 != slow ]] || count_is 1 '^head [0-9]+ D .*mpilite'
    kill -KILL "$SERVER"
    wait_for 5 is_clean
}

test_event_log_of_a_launcher_that_is_killed_after_its_agent_has_left() {
    serve
    start mpilite --events nfs/events sh -c 'echo up; until [ -e go ]; do sleep 0.05; done'
    wait_for 10 has_lines 1 '"event":"rank"' real/events
    kill -STOP "$SERVER"
    wait_for 5 is_in_state "$SERVER" T
    touch go
    wait_for 10 not pgrep -P "$PID" -x mpilite-agent
    kill -KILL "$PID"
    wait_for 10 all_are_killed
    kill -KILL "$SERVER"
    wait_for 5 is_clean
}

test_staged_file() { # each=timeout,TERM
    serve
    head -c 200M /dev/zero >real/large
    # The files are listed before the login, and read after it.
    printf '%s\n' '#!/bin/sh' ': >listed; until [ -e go ]; do sleep 0.05; done; exec ssh -x "$@"' >slow-ssh
    chmod +x slow-ssh
    MPILITE_RSH=$PWD/slow-ssh launch "$1" --stage nfs/large -host n1 sleep 600
    wait_for 10 test -e listed
    hang
    touch go
    wait_for 10 waits_in_the_kernel
    end_by "$1" nfs/large
}

# A process of mpilite's has been in one call to the server for longer than mpilite takes for a mere delay.
waits_in_the_kernel() {
    local pid
    for pid in $(pids '^head .*mpilite'); do
        if grep -qs 'request_wait_answer\|fuse\|folio_wait' "/proc/$pid/wchan"; then
            holds_for 0.3 grep -qs 'request_wait_answer\|fuse\|folio_wait' "/proc/$pid/wchan"
            return
        fi
    done
    return 1
}

test_start_up() { # each=hostfile,configfile,stage,report-pid,events
    serve
    hang
    local program=(sleep 600)
    [[ $1 != configfile ]] || program=()
    launch timeout "-$1" nfs/file "${program[@]}"
    end_by timeout nfs/file
}

test_start_up_is_ended_by() { # each=INT,TERM,kill
    serve
    hang
    launch "$1" -hostfile nfs/hosts sleep 600
    wait_for 10 waits_in_the_kernel
    end_by "$1" nfs/hosts
}

test_fifo_without_a_reader() { # each=events,report-pid
    on head mkfifo fifo
    launch timeout "--$1" fifo sleep 600
    end_by timeout fifo
}

test_other_place_for_job_sockets() {
    launch kill -host n1 sh -c 'echo up; exec sleep 600'
    local job=$PID
    wait_for 10 has_lines 1 up "$JOB_OUT"
    serve /dev/shm
    hang
    run "$MPILITE" --suspend sim
    expect_status 0
    expect_message 'gave up waiting for /dev/shm, '
    all_stopped '^n1 .* sleep 600'
    kill -KILL "$SERVER"
    AS=root on head umount -l /dev/shm
    mpilite --kill sim
    finish "$job"
    expect_status 143
}
