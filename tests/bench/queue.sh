# shellcheck shell=bash disable=SC2016 # the inner shells expand these
# --queue: how busy a sweep keeps the slots, how soon a waiting job follows, and what waiting costs.

QUEUED=(mpilite --queue --keep-warm 60 --stdin none -host 'n[1-4]:2')

queue_sweep() {
    local began=$EPOCHREALTIME
    RANDOM=1
    for _ in {1..100}; do echo $((1 + RANDOM % 4)); done >counts
    lab on head xargs -P 20 -I N "${QUEUED[@]}" -np N sleep 1 <counts
    echo '  100 jobs of 1 to 4 ranks and 1 s, on 4 nodes of 2 slots: the slot time that is idle'
    verdict "$(awk -v began="$began" -v now="$EPOCHREALTIME" '{ busy += $1 }
        END { print 100 - 100 * busy / (8 * (now - began)) }' counts)" 20 %
}

# Each job needs all slots. The time runs from one job's end event to the next job's start event.
queue_hand_over() {
    seq 12 | lab on head xargs -P 12 -I N "${QUEUED[@]}" --events events.N sleep 0.3
    echo "  From one job's end to the start of the next, the median of 11"
    verdict "$(jq -s '[.[] | select(.event == "start" or .event == "end")] | sort_by(.time) |
        [range(1; length - 1; 2) as $i | 1000 * (.[$i + 1].time - .[$i].time)] | sort | .[5]' events.*)" 50 ms
}

waiters_ticks() {
    pids '^head .*mpilite --queue .* true$' | sed 's|.*|/proc/&/stat|' | xargs cat | awk '{ sum += $14 + $15 } END { print sum }'
}

queue_waiting() {
    local before
    lab on head "${QUEUED[@]}" --name holder sleep 120 2>/dev/null &
    until [[ $(lab on head mpilite --jobs) == *running* ]]; do sleep 0.1; done
    seq 200 | lab on head xargs -P 200 -I N "${QUEUED[@]}" -np 1 true &
    until (($(lab on head mpilite --jobs | grep -c queued) == 200)); do sleep 1; done
    sleep 2
    before=$(waiters_ticks)
    sleep 20
    printf '  200 waiting jobs used %d ms of CPU in 20 s\n' $((10 * ($(waiters_ticks) - before)))
    lab on head mpilite --kill holder
    wait
}

# sweep_ticks COUNT: the CPU time of so many jobs, which all wait before the first one runs.
sweep_ticks() {
    lab on head bash -c 'mpilite --queue --name first -host head:2 sleep 900 2>/dev/null &
        until mpilite --jobs | grep -q running; do sleep 0.1; done
        for _ in $(seq "$0"); do mpilite --queue -host head:2 -np 1 true & done
        until (($(ls /tmp/mpilite-$UID | grep -c "waits$") == $0)); do sleep 1; done
        mpilite --kill first
        wait
        cut -d " " -f 16,17 /proc/$$/stat' "$1" </dev/null | awk '{ print $1 + $2 }'
}

queue_growth() {
    local few many
    few=$(sweep_ticks 200) many=$(sweep_ticks 2000)
    printf '  200 and 2,000 waiting jobs take %d and %d ms of CPU, from the first start to the last end\n' $((10 * few)) $((10 * many))
    verdict "$(awk "BEGIN { print $many / $few }")" 15 times
}

row_queue() {
    printf '\n--queue, with --keep-warm\n'
    lab on head "${QUEUED[@]}" true
    queue_sweep
    queue_hand_over
    queue_waiting
    queue_growth
    lab on head mpilite --clean >/dev/null
}
