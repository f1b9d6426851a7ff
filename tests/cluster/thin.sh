# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# A link that is much slower than the ranks' output.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

LINE='a line of ordinary length, as a solver would print for every step'

# throttle NODE RATE: of what it sends.
throttle() {
    AS=root on "$1" tc qdisc add dev eth0 root tbf rate "$2" burst 16k latency 200ms
}

test_two_interrupts_do_not_wait_for_output() { # nodes=1 each=tcp,ssh
    throttle n1 1mbit
    start mpilite --link "$1" -host n1:32 yes "$LINE"
    wait_for 30 has_lines 3000 . "$JOB_OUT"
    kill -INT "$PID"
    wait_for 10 count_is 0 '^n1 [0-9]+ . yes'
    wait_for 10 has_lines 6000 . "$JOB_OUT"
    kill -INT "$PID"
    finish
    expect_status 130
    expect_within 5
    expect_message 'n1: warning: the last output is dropped'
    expect_clean
}

# Ranks 0-15 end well and leave full pipes, and then rank 16 fails. All lie behind n1, whose link is thin.
test_a_failure_passes_the_output_of_others() { # each=tcp,ssh
    start mpilite --link "$1" --fanout 1 -host n1:12,n2:5 bash -c 'echo up; until [ -e flood ]; do sleep 0.2; done
        if ((MPILITE_RANK < 16)); then
            yes "$0" & until [ -e go ]; do sleep 0.2; done; kill $!; touch "ended.$MPILITE_RANK"; exit 0
        fi
        until (($(ls | grep -c ended) == 16)); do sleep 0.2; done; echo last words; exit 3' "$LINE"
    wait_for 30 has_lines 17 '^up$' "$JOB_OUT"
    throttle n1 1mbit
    touch flood
    wait_for 30 has_lines 3000 . "$JOB_OUT"
    touch go
    wait_for 6 has_lines 1 'rank 16 on n2 exited with status 3' "$JOB_ERR"
    wait_for 0.5 has_lines 1 '^last words$' "$JOB_OUT"
    AS=root on n1 tc qdisc del dev eth0 root
    finish
    expect_status 3
    expect_clean
}

test_no_output_is_lost_when_a_job_fails() { # nodes=1
    throttle n1 4mbit
    run mpilite --on-failure continue -host n1:16 sh -c 'seq 15000; exit $((MPILITE_RANK == 5))'
    expect_status 1
    expect_equal "$(sort -n "$OUT" | uniq -c | awk '$1 == 16' | wc -l)" 15000
}
