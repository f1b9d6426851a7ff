# shellcheck shell=bash
# Timing the launchers in turn, and summing up.

skip() {
    echo "bench: $*" >&2
    exit 2
}

# launcher NAME NODES PER_NODE: sets WORDS. With no NODES, the ranks are local.
# A peer's name with + after it is that peer with the variables in BY_HAND.
launcher() {
    local name=${1%+} nodes=$2 each=$3 hosts='' entry
    [[ ! $nodes ]] || hosts=$(seq -s , -f "n%g:$each" "$nodes")
    if [[ $name != mpilite && $name != bare || ${LIBRARY-} ]]; then use_mpi "${LIBRARY:-$name}"; fi
    case $name in
    bare)
        WORDS=(bare "$each")
        # shellcheck disable=SC2016 # for the inner shell
        [[ ! $nodes ]] || WORDS=(sh -c 'for n in $(seq "$0"); do ssh "n$n" "$@" & done; wait' "$nodes")
        return
        ;;
    mpilite) read -ra WORDS <<<"mpilite ${OPTIONS-} ${hosts:+-host $hosts}" ;;
    ompi*) WORDS=("${PEER[@]}" --bind-to none ${hosts:+--host "$hosts"}) ;;
    *) WORDS=("${PEER[@]}" ${hosts:+-hosts "${hosts//:$each/}" -ppn "$each"}) ;;
    esac
    if [[ $1 == *+ ]]; then
        for entry in "${BY_HAND[@]}"; do
            if [[ $name == ompi* ]]; then WORDS+=(-x "$entry"); else WORDS+=(-genv "${entry%%=*}" "${entry#*=}"); fi
        done
    fi
    WORDS+=(-n $((${nodes:-1} * each)))
}

# Prints the median, the lower and the upper quartile, and the number of failed runs.
summarize() {
    sort -n "$1" | awk '$1 == "failed" { failed++; next } { time[++n] = $1 }
        END { print time[int((n + 1) / 2)] + 0, time[int((n + 3) / 4)] + 0, time[n + 1 - int((n + 3) / 4)] + 0, failed + 0 }'
}

time_once() {
    local name=$1 nodes=$2 each=$3 WORDS
    shift 3
    launcher "$name" "$nodes" "$each"
    # shellcheck disable=SC2086 # WATCH is several words
    STOPWATCH_OUTPUT=${OUTPUT:-/dev/null} lab on head stopwatch ${WATCH-} 20 "${WORDS[@]}" "$@" </dev/null 2>/dev/null
}

# A peer that failed may leave processes that would slow the next run. The lab holds no others.
settle() {
    local pid
    for pid in $(pids '^(head|n[0-9]+) '); do kill -KILL "$pid" 2>/dev/null || true; done
}

# race TITLE TARGET ROUNDS NODES PER_NODE PROGRAM...: each round runs every launcher once. The first is not counted.
race() {
    local title=$1 target=$2 rounds=$3 name round result median low high failed best='' tuned='' ours
    shift 3
    local floor=${FLOOR-bare}
    local names=(mpilite "${PEERS[@]}" ${floor:+"$floor"})
    local -A notes=()
    for name in "${names[@]}"; do : >"times.$name"; done
    for ((round = 0; round <= rounds; round++)); do
        for name in "${names[@]}"; do
            (($(grep -c failed "times.$name") < 2)) || continue
            result=$(time_once "$name" "$@")
            [[ $name == mpilite || ($result != failed && ! ${WATCH-}) ]] || settle
            [[ $round == 0 && $result != failed ]] || echo "$result" >>"times.$name"
            [[ $round != 0 || ! ${JUDGE-} ]] || notes[$name]=$("$JUDGE" "/proc/$(lab init head)/root$OUTPUT")
        done
    done
    printf '\n%s: median ms (quartiles) of %d\n' "$title" "$rounds"
    for name in "${names[@]}"; do
        read -r median low high failed < <(summarize "times.$name")
        ((failed == 0)) || notes[$name]="$failed runs failed or hung${notes[$name]:+; ${notes[$name]}}"
        printf '  %-8s %9.1f  (%.1f to %.1f)  %s\n' "$name" "$median" "$low" "$high" "${notes[$name]-}"
        if [[ $name == mpilite ]]; then
            ours=$median
            ((failed == 0)) || ours=0
        elif [[ $name == *+ && $median != 0 ]]; then
            tuned=$(awk "BEGIN { printf \"%.2f\", $ours / $median }")
        elif [[ $name != bare && $median != 0 ]]; then
            best=$(printf '%s\n' ${best:+"$best"} "$median $name" | sort -n | head -n 1)
        fi
    done
    [[ ! $best ]] || verdict "$(awk "BEGIN { print $ours / ${best% *} }")" "$target" "x ${best#* }"
    [[ ! $tuned ]] || echo "     $tuned x the same with fast start's variables by hand (+)"
}

# verdict FIGURE TARGET UNIT: a figure of 0 is one that could not be had.
verdict() {
    awk -v figure="$1" -v target="$2" -v unit="$3" 'BEGIN {
        printf "  => %.3g %s; target %g: %s\n", figure, unit, target, (figure > 0 && figure <= target ? "met" : "MISSED") }'
}
