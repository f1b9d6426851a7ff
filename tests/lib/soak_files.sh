# shellcheck shell=bash disable=SC2004,SC2016,SC2034,SC2153,SC2154 # soak.sh owns these variables
# The soak's staged jobs. Their ranks save checkpoints, sets are fetched all the time, and a fault strikes at some
# point of a fetch. Then every result is recovered, and nothing may be lost or mixed.

STEPS=40
FILE_FAULTS=(kill_storer kill_storer kill_front kill_head_agent power_off_head power_off power_off kill_agent kill_keeper signal two_signals)

# await_moment GLOB: until that shows in the private folder. Without a nap, since it may last only a millisecond.
await_moment() {
    local deadline=$((${EPOCHREALTIME/./} + 700000)) found
    # shellcheck disable=SC2206 # it is a glob
    while found=("$folder"/.mpilite-*/$1) && ((${#found[@]} == 0 && ${EPOCHREALTIME/./} < deadline)); do
        ! has_returned || break
    done
}

kill_role() {
    send KILL "$(pgrep -n --ns "${init[$1]}" --nslist pid -x "mpilite-$2" || echo none)"
}

cycle_power() {
    lab poweroff "$1" && lab boot "$1"
    learn_inits
}

strike_files() {
    case $1 in
    kill_storer) kill_role head helper ;;
    kill_front) send KILL ;;
    kill_head_agent) kill_role head agent ;;
    power_off_head) cycle_power head ;;
    power_off) cycle_power "$2" ;;
    kill_agent | kill_keeper) kill_role "$2" "${1#kill_}" ;;
    signal) send TERM ;;
    two_signals) send TERM && nap 0.06 && send TERM ;;
    esac
}

# judge_steps WHAT LEAST STEP...: they are of one instant, and none is before LEAST.
judge_steps() {
    local what=$1 least=$2 step low=$STEPS high=0
    shift 2
    for step; do
        [[ $step == [0-9]* ]] || { broken files "$what has a torn part" && return; }
        low=$((step < low ? step : low)) high=$((step > high ? step : high))
    done
    (($# == size && high - low <= 1 && low >= least)) || broken files "$what has the steps $*, after a set of step $least"
}

step_of() {
    local first='' last=''
    read -r first _ last <"$1" || true
    [[ $first == "$last" ]] && STEP=$first || STEP=torn
}

# Sets `steps` to those in the destination.
read_steps() {
    local part
    steps=()
    for part in "$folder"/case/part.?; do step_of "$part" && steps+=("$STEP"); done
}

judge_files() {
    local steps file rank saved best attempt last=0
    for file in steps/*.began.*; do
        attempt=${file#steps/} attempt=${attempt%%.*} last=$((attempt > last ? attempt : last))
        # shellcheck disable=SC2046 # they are numbers
        judge_steps "$file" $((attempt ? confirmed : 0)) $(<"$file")
    done
    if ((STATUS == 0)); then
        read_steps
        judge_steps 'the result' "$STEPS" "${steps[@]}"
    fi
    (cd job && on head "$MPILITE" --recover "${folder#job/}" -host n1,n2,n3,n4,head) >recovered 2>&1 || broken files "--recover: $(<recovered)"
    read_steps
    judge_steps 'the destination' "$confirmed" "${steps[@]}"
    # Each node has a disk, so what the last attempt saved must be somewhere.
    for file in "steps/$last".at.*; do
        rank=${file##*.} best=0
        read -r saved <"$file" || saved=0
        for part in "$folder"/{,mpilite-*/*/}case/"part.$rank"{,.~*~}; do
            [[ -e $part ]] && step_of "$part" && [[ $STEP != torn ]] && ((STEP > best)) && best=$STEP
        done
        ((best >= saved)) || broken files "rank $rank saved step $saved, and only $best is left"
    done
    grep -qsx mine "$folder"/case/notes* || broken files "the user's own file is gone"
    ! matches "$folder/.mpilite-*/*" || broken files 'a private folder is left'
}

has_no_process() {
    (($(procs '^(head|n[0-9]) ' | grep -vc bindfs) == 0))
}

run_staged_job() {
    local nodes=$((RANDOM % 3 + 1)) each=$((RANDOM % 2 + 1)) policy folder moment gap fault rank confirmed=0 steps part list
    pick abort restart restart && policy=$PICKED
    pick job/. job/out && folder=$PICKED
    pick 'mpilite-*' 'mpilite-*/*/case/*' 'moves*' 'move[s]' && moment=$PICKED
    pick running running last && gap="$PICKED $moment"
    pick "${FILE_FAULTS[@]}" && faults=("$PICKED")
    pick '' '' "${FILE_FAULTS[@]}" && [[ $PICKED && $PICKED != "${faults[0]}" ]] && faults+=("$PICKED")
    for fault in "${faults[@]}"; do victim_of[$fault]=n$((RANDOM % nodes + 1)); done
    pick '' '' head, && list=$PICKED$(seq -s , -f n%g "$nodes")
    size=$((each * (nodes + (${#PICKED} > 0))))
    rm -rf job steps go
    install -d -o "$TEST_UID" job job/case job/out job/out/case steps
    for ((rank = 0; rank < size; rank++)); do echo 0 0 0 | tee "job/case/part.$rank" >"$folder/case/part.$rank"; done
    command=("$MPILITE" -host "$list" -ppn "$each" --grace 0.2 --node-timeout 2 --on-failure "$policy" --fetch-every 0.1
        --stage case --fetch "${folder#job/}" "$SOURCE/tests/lib/soak_checkpoints" "$PWD" "$STEPS")
    start env -C job "${command[@]}" </dev/null {NEVER}>&-
    within 30000 grep -qsxE '[3-9]|..' steps/0.at.0 || broken hangs 'the ranks did not start'
    if on head "$MPILITE" --suspend all && on head "$MPILITE" --fetch-now; then
        read_steps
        confirmed=$(printf '%s\n' "${steps[@]}" | sort -n | head -n 1)
    fi
    # The ranks never see these bytes, which are in the way of a file of theirs.
    on head sh -c 'echo mine >"$0"' "$folder/case/notes"
    on head "$MPILITE" --resume all || broken statuses 'the job cannot be resumed'
    if [[ $gap == last* ]]; then
        : >go
        within 30000 grep -qsx "$STEPS" steps/0.at.0 || broken hangs 'the ranks did not finish'
    fi
    for fault in "${faults[@]}"; do
        await_moment "$moment"
        strike_files "$fault" "${victim_of[$fault]}"
    done
    : >go
    if within 60000 has_returned; then
        finish
        [[ $STATUS =~ ^(0|125|137|143)$ ]] || broken statuses "$STATUS"
        within 15000 has_no_process || broken survivors "$(procs)"
        judge_files
        on head "$MPILITE" --clean -host n1,n2,n3,n4,head >/dev/null
        is_clean_on "${NODES[@]}" || broken survivors "after --recover and --clean:$LEFT"
        ! matches "$TEST_DIR/lab/*/disk/mpilite-*-stage" || broken survivors 'a staged directory, after --recover and --clean'
    else
        broken hangs "no return within 60 s, with $(procs)"
    fi
    if [[ $complaints ]]; then report && reboot_lab && rm -rf "$TEST_DIR"/lab/*/disk/mpilite-*-stage; fi
    rm -f "$JOB_OUT" "$JOB_ERR"
}
