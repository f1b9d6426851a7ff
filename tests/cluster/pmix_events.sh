# shellcheck shell=bash
# A flood of PMIx events, 48 MB, costs no agent much memory, whatever holds it up. No event is lost.

agents_are_small() {
    local pid
    for pid in $(pids '^[^ ]+ [0-9]+ . [^ ]*mpilite'); do
        (($(peak_kib "$pid") < 16384)) || fail "$(peak_kib "$pid") KiB in $(procs " $pid ")"
    done
}

test_event_flood() { # nodes=3 each=thin_sender,thin_receiver,stopped_rank,lost_node
    local finishers=3 status=0
    start mpilite --timeout 50 --on-failure continue --fanout 1 -host n1,n2,n3 pmix_events 800
    wait_for 20 has_lines 3 '^ready$' "$JOB_OUT"
    case $1 in
    thin_sender) lab thin n1 5mbit ;;
    thin_receiver) lab thin n3 5mbit ;;
    *) kill -STOP "$(pids '^n3 [0-9]+ . pmix_events')" ;;
    esac
    touch go
    holds_for 2 agents_are_small
    case $1 in
    thin_*) lab thin n1 && lab thin n3 ;;
    stopped_rank) kill -CONT "$(pids '^n3 [0-9]+ . pmix_events')" ;;
    lost_node) kill -KILL "$(pgrep --ns "$(lab init n3)" -x mpilite-agent)" && finishers=2 status=125 ;;
    esac
    wait_for 30 has_lines "$finishers" '^done$' "$JOB_OUT"
    agents_are_small
    touch end
    finish
    expect_status "$status"
}
