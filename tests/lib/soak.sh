# shellcheck shell=bash
# Jobs of random shapes meet random faults on real sshd. After each, the promises are checked: no hang, the
# right status, no line lost or broken, and nothing left on any node. SEED repeats the choices.

# Each stands as often as it should be drawn; those that wait for a timeout are rare.
FAULTS=(none none none failure failure signal signal signal early_signal early_signal early_signal pause pause
    kill_front kill_front kill_agent kill_agent kill_keeper kill_keeper kill_head_agent no_forks no_forks
    no_descriptors no_descriptors short_cut long_cut power_off)

# pick WORD...: sets PICKED. A subshell would not advance RANDOM.
pick() {
    shift $((RANDOM % $#))
    PICKED=$1
}

write_rank() {
    cat >rank <<'SCRIPT'
#!/bin/sh
# rank LINES HABIT [stay]
trap 'exit 0' USR1
trap '[ "$MPILITE_RANK" != "$VICTIM" ] || exit "$CODE"' USR2
case $2 in
stubborn) trap '' INT TERM HUP QUIT ;;
daemon) setsid sleep 600 & ;;
pmi) pmi1_client >/dev/null ;;
esac
i=0
while [ "$i" -lt "$1" ]; do
    i=$((i + 1))
    printf '%s %s ' "$MPILITE_RANK" "$i"
    printf '%s end\n' "$PADDING"
done
[ "$3" ] || exit 0
: >"ready/$MPILITE_RANK"
while :; do
    sleep 600 &
    wait "$!"
done 2>/dev/null
SCRIPT
    chmod +x rank
    on head mkdir ready
}

choose_shape() {
    nodes=$((RANDOM % 4 + 1)) each=$((RANDOM % 3 + 1)) lines=$((RANDOM % 300))
    hosts=()
    ((RANDOM % 3)) || hosts=(head)
    mapfile -t -O "${#hosts[@]}" hosts < <(seq -f 'n%g' "$nodes")
    size=$((${#hosts[@]} * each)) victim=n$((RANDOM % nodes + 1))
    pick 1 2 32 && fanout=$PICKED
    pick auto auto ssh && link=$PICKED
    pick plain plain stubborn daemon pmi && habit=$PICKED
    pick 1 80 5000 && printf -v PADDING "%0${PICKED}d" 0
    export PADDING VICTIM=$((RANDOM % size)) CODE=$((RANDOM % 100 + 1))
    timeout=15 wrapper=() shell=ssh whole=all
}

launch() {
    rm -f ready/*
    MPILITE_RSH=$shell start "${wrapper[@]}" mpilite -host "$(IFS=, && echo "${hosts[*]}")" -ppn "$each" --grace 0.2 \
        --fanout "$fanout" --link "$link" --node-timeout "$timeout" ./rank "$lines" "$habit" "$@" </dev/null
}

all_ready() {
    local ready=(ready/*)
    [[ ${#ready[@]} == "$size" && -e ${ready[0]} ]]
}

# The ranks have written their lines, which may still be under way.
launch_and_stay() {
    launch stay
    wait_for 30 all_ready
}

# kill_role NODE NAME
kill_role() {
    local pid
    for pid in $(pids "^$1 .*mpilite"); do
        [[ $(cat "/proc/$pid/comm" 2>/dev/null) != "$2" ]] || { kill -KILL "$pid" && return; }
    done
    fail "no $2 on $1"
}

# Only what was on its way from a node that is lost, or through it, may be missing.
lose_victim() {
    expected=125 whole=others
    ((fanout == 32)) || whole=none
}

fault_none() {
    launch
    expected=0
}

fault_failure() {
    launch_and_stay
    kill -USR2 "$PID"
    expected=$CODE
}

fault_signal() {
    launch_and_stay
    pick 1 2 3 15
    kill -"$PICKED" "$PID"
    expected=$((128 + PICKED))
}

fault_early_signal() {
    launch stay
    sleep "0.$((RANDOM % 2))$((RANDOM % 10))$((RANDOM % 10))"
    pick 1 2 15
    kill -"$PICKED" "$PID"
    expected=$((128 + PICKED)) whole=none
}

fault_pause() {
    launch_and_stay
    pick STOP TSTP
    kill -"$PICKED" "$PID"
    wait_for 10 all_stopped ' /bin/sh \./rank '
    kill -CONT "$PID"
    kill -USR1 "$PID"
    expected=0
}

fault_kill_front() {
    launch_and_stay
    kill -KILL "$PID"
    expected=137 whole=none prompt=false
}

fault_kill_agent() {
    launch_and_stay
    kill_role "$victim" mpilite-agent
    lose_victim
    # Nodes behind it end by themselves, with nobody left to wait for them.
    ((fanout == 32)) || prompt=false
}

fault_kill_keeper() {
    launch_and_stay
    kill_role "$victim" mpilite-keeper
    expected=125
}

fault_kill_head_agent() {
    launch_and_stay
    kill_role head mpilite-agent
    expected=125 whole=none
}

# limit OPTION: on the head, or in every login.
limit() {
    habit=plain
    if ((RANDOM % 2)); then wrapper=(prlimit "$1"); else shell="ssh %h prlimit $1"; fi
    launch
    expected='0 125' whole=if_success prompt=false
}

fault_no_forks() {
    limit --nproc=$((RANDOM % 24 + 1))
}

fault_no_descriptors() {
    limit --nofile=$((RANDOM % 56 + 4))
}

fault_short_cut() {
    launch_and_stay
    lab cut "$victim"
    kill -USR1 "$PID"
    sleep 0.3
    lab mend "$victim"
    expected=0
}

fault_long_cut() {
    timeout=2
    launch_and_stay
    lab cut "$victim"
    lose_victim
    prompt=false repair=mend
}

fault_power_off() {
    timeout=2
    launch_and_stay
    lab poweroff "$victim"
    lose_victim
    prompt=false repair=boot
}

# Every line is whole and follows its rank's last one. Prints what is wrong.
judge_lines() {
    local spared=-1 index
    for index in "${!hosts[@]}"; do [[ $whole != others || ${hosts[index]} != "$victim" ]] || spared=$index; done
    [[ $whole != if_success || $STATUS != 0 ]] || whole=all
    awk -v size="$size" -v lines="$lines" -v each="$each" -v spared="$spared" -v whole="$whole" '
        $0 == $1 " " seen[$1] + 1 " " ENVIRON["PADDING"] " end" { seen[$1]++; next }
        # A rank that is ended in the middle of a line leaves its start.
        whole != "all" && !cut[$1]++ && index($1 " " seen[$1] + 1 " " ENVIRON["PADDING"] " end", $0) == 1 { next }
        { print "wrong line " NR ": " substr($0, 1, 60); exit }
        END {
            for (rank = 0; rank < size && whole ~ /all|others/; rank++)
                if (seen[rank] != lines && int(rank / each) != spared)
                    print "rank " rank " has " seen[rank] + 0 " of " lines " lines"
        }' "$OUT"
}

soak() {
    local seed=${SEED:-$SRANDOM} job fault prompt repair expected
    local -A counts=()
    echo "seed $seed"
    RANDOM=$((seed + $1))
    write_rank
    for ((job = 1; job <= $2; job++)); do
        choose_shape
        pick "${FAULTS[@]}"
        fault=$PICKED prompt=true repair=''
        echo "seed $seed, job $job: $fault on $victim" >&"$LOG"
        "fault_$fault"
        wait_for 30 is_in_state "$PID" gone
        finish
        if $prompt; then expect_clean; else wait_for 15 is_clean; fi
        # shellcheck disable=SC2086 # it may be several
        expect_status $expected
        [[ $STATUS != 125 ]] || expect_match "$ERR" '^mpilite: '
        [[ $STATUS != 0 ]] || expect_stderr
        expect_equal "$(judge_lines)" ''
        [[ ! $repair ]] || lab "$repair" "$victim"
        rm -f "$OUT" "$ERR"
        counts[$fault]=$((${counts[$fault]:-0} + 1))
    done
    echo "soak: seed $seed: $2 jobs kept every promise:$(for fault in "${!counts[@]}"; do printf ' %s %d,' "$fault" "${counts[$fault]}"; done)"
}
