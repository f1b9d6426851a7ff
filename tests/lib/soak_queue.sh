# shellcheck shell=bash disable=SC2154 # soak.sh owns these variables
# A soak job under --queue. It waits behind a holder and another waiter, and meets one of the queue's own faults.

can_queue() {
    local fault
    # The holder's files would lie under the mount of hung_scratch.
    [[ $policy != restart ]] && ! drawn hung_scratch || return 1
    for fault in "${faults[@]}"; do [[ ${KIND[$fault]} != @(launch|condition) ]] || return 1; done
}

are_queued() {
    (($(on head mpilite --jobs | grep -c ' queued ') == $1))
}

# Before the job's launch.
fill_queue() {
    rm -f holding leave
    options+=(--queue)
    start mpilite --queue -host n1 sh -c ': >holding; until [ -e leave ]; do sleep 0.02; done; ls ready >holding' </dev/null {NEVER}>&-
    queue_holder=$PID
    within 30000 test -e holding || broken hangs 'the holder of the queue did not start'
    start mpilite --queue --name waiter -host n1 true </dev/null {NEVER}>&-
    queue_waiter=$PID
    within 30000 are_queued 1 || broken hangs 'the waiter is not listed'
}

# After it. The job must not start while the holder runs, and must start afterwards.
pass_queue() {
    local trouble=$((16#${hash:10:1} % 4))
    within 30000 are_queued 2 || broken hangs 'the job is not listed as queued'
    case $trouble in
    0) kill -KILL "$queue_waiter" ;;
    1) kill -STOP "$queue_waiter" ;;
    2) on head rm -rf "/tmp/mpilite-$TEST_UID" ;;
    esac
    : >leave
    within 30000 has_ended "$queue_holder" || broken hangs 'the holder of the queue did not end'
    [[ ! -s holding ]] || broken survivors 'the job ran in the slots of another'
    if ((trouble == 1)); then
        within 30000 ready_or_returned || broken hangs 'the job did not pass a stopped waiter'
        on head mpilite --kill waiter || broken hangs 'a stopped waiter cannot be killed'
    fi
    within 30000 has_ended "$queue_waiter" || broken hangs 'the waiter did not end'
    ((trouble != 0)) || on head mpilite --jobs >/dev/null
}

# The record of a job that has lost a node stays for that node's lease, and would hold the next job up.
empty_queue() {
    rm -f "/proc/${init[head]}/root/tmp/mpilite-$TEST_UID"/queue*
}
