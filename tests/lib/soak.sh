# shellcheck shell=bash disable=SC2034 # the faults and the judge read these variables
# Jobs of random shapes meet two or three random faults each, on real sshd. The seed and a job's number decide
# all of that job's choices. soak_faults.sh has the faults, and soak_judge.sh the promises that are checked.
# One job in four is a staged one of soak_files.sh, which SOAK_FAULTS knows as the fault `files`.
# shellcheck source=tests/lib/soak_faults.sh
source "$SOURCE/tests/lib/soak_faults.sh"
# shellcheck source=tests/lib/soak_judge.sh
source "$SOURCE/tests/lib/soak_judge.sh"
# shellcheck source=tests/lib/soak_files.sh
source "$SOURCE/tests/lib/soak_files.sh"
# shellcheck source=tests/lib/soak_queue.sh
source "$SOURCE/tests/lib/soak_queue.sh"

NODES=(head n1 n2 n3 n4)
# Of the other jobs, so many sixteenths run under --share.
SHARED_SIXTEENTHS=4
# Of those that can wait in the queue, so many do.
QUEUED_SIXTEENTHS=${QUEUED_SIXTEENTHS:-5}

# pick WORD...: sets PICKED. A subshell would not advance RANDOM.
pick() {
    shift $((RANDOM % $#))
    PICKED=$1
}

# These two start no process, unlike sleep and wait_for. Eight labs wait at once, and must react within moments.
nap() {
    read -rt "$1" -u "$NEVER" _ || true
}

# within MILLISECONDS COMMAND...: whether COMMAND succeeds in that time.
within() {
    local deadline=$((${EPOCHREALTIME/./} + $1 * 1000))
    shift
    until "$@"; do
        ((${EPOCHREALTIME/./} < deadline)) || return 1
        nap 0.005
    done
}

drawn() {
    [[ " ${faults[*]} " == *" $1 "* ]]
}

# A fault of the launch leaves no moment at which all ranks run, so only conditions go with it.
fits() {
    local other pair
    ! drawn "$1" || return 1
    for other in "${faults[@]}"; do
        pair="${KIND[$1]} ${KIND[$other]}"
        [[ $pair != *launch* || $pair == *condition* ]] || return 1
        [[ ! ${USES[$1]-} || ! ${USES[$other]-} || ! ${USES[$1]} =~ [${USES[$other]}] ]] || return 1
    done
}

draw_faults() {
    local count=$((RANDOM % 2 + 2)) tries
    faults=()
    for ((tries = 0; tries < 100 && ${#faults[@]} < count; tries++)); do
        pick "${deck[@]}"
        if fits "$PICKED"; then faults+=("$PICKED"); fi
    done
}

# Sets `parent` for the nodes n$2 onwards, $3 of them, as their parent $1 shares them out.
share_out() {
    local first=$2 parts=$(($3 < fanout ? $3 : fanout)) part count
    for ((part = 0; part < parts; part++, first += count)); do
        count=$(($3 / parts + (part < $3 % parts)))
        parent[n$first]=$1
        share_out "n$first" $((first + 1)) $((count - 1))
    done
}

# Each fault of a node has a node of its own: the manual promises less where agent and keeper die together.
draw_shape() {
    local fault struck=0 next
    for fault in "${faults[@]}"; do [[ ${KIND[$fault]} != node ]] || struck=$((struck + 1)); done
    nodes=$((RANDOM % 4 + 1)) each=$((RANDOM % 3 + 1)) lines=$((RANDOM % 300)) grace=0.2
    ((nodes >= struck)) || nodes=$struck
    pick 1 2 32 && fanout=$PICKED
    pick auto auto ssh && link=$PICKED
    pick plain plain stubborn daemon pmi && habit=$PICKED
    pick 1 80 80 5000 && padding=$PICKED
    pick abort abort abort abort continue restart && policy=$PICKED
    pick "$MPILITE" "$PWD/own/mpilite" && binary=$PICKED
    pick '' events && events=$PICKED
    next=$((RANDOM % nodes))
    if drawn stubborn_below; then
        nodes=$((RANDOM % 2 + 3)) fanout=$((RANDOM % 2 + 1)) habit=stubborn_below grace=0.5 next=0
    fi
    victim_of=() parent=() hosts=()
    for fault in "${faults[@]}"; do
        victim_of[$fault]=n$((next % nodes + 1))
        [[ ${KIND[$fault]} != node ]] || next=$((next + 1))
        [[ ${KIND[$fault]} != launch ]] || policy=abort
    done
    # A restart always has the head left to run on.
    if ((RANDOM % 3 == 0)) || [[ $policy == restart ]]; then hosts=(head); fi
    hosts+=("${NODES[@]:1:nodes}")
    size=$((${#hosts[@]} * each))
    share_out head 1 "$nodes"
    export VICTIM=$((RANDOM % size)) CODE=$((RANDOM % 100 + 1)) TICK=600
    [[ $policy != restart ]] || TICK=0.1
    pick 1 2 3 15 && signal=$PICKED
    pick STOP TSTP && stop=$PICKED
    pick 0 0 0.01 0.1 heard heard && gap=$PICKED
}

# each_fault STEP: calls STEP_FAULT with the fault's node, for each fault that has such a function.
each_fault() {
    local fault
    for fault in "${faults[@]}"; do
        if declare -F "$1_$fault" >/dev/null; then "$1_$fault" "${victim_of[$fault]}"; fi
    done
}

# In place of jobs.sh's, since the log has room only for the jobs that break a promise.
note_command() {
    commands=$((commands + 1))
}

launch() {
    local list=${hosts[*]}
    printf -v PADDING "%0${padding}d" 0
    export PADDING
    [[ $policy != restart ]] || timeout=2 options+=(--start-timeout 5)
    command=("${wrapper[@]}" "$binary" -host "${list// /,}" -ppn "$each" --grace "$grace" --fanout "$fanout" --link "$link"
        --on-failure "$policy" --node-timeout "$timeout" ${events:+--events "$events"} "${options[@]}"
        "$SOURCE/tests/lib/soak_rank" "$lines" "$habit" "$stay")
    MPILITE_RSH=$shell start "${command[@]}" </dev/null {NEVER}>&-
}

has_returned() {
    [[ ! -e /proc/$PID ]]
}

ready_or_returned() {
    local ready=(ready/*)
    ((${#ready[@]} >= size)) || has_returned
}

# Whether the job's status is decided: mpilite has named a failure, or the first fault's signal has reached a rank.
is_heard() {
    local text=''
    read -rd '' text <"$JOB_ERR" || true
    [[ $text != *'mpilite: lost '* && $text != *'mpilite: rank '* ]] || return 0
    [[ $expected == " $((128 + signal))" ]] && read -rd '' text <log
    [[ $text$'\n' == *" $((lines + 1))"$'\n'* ]] || has_returned
}

strike() {
    local fault
    each_fault aim
    : >struck
    for fault in "${faults[@]}"; do
        declare -F "strike_$fault" >/dev/null || continue
        if [[ $gap != heard ]]; then
            ((!strikes)) || nap "$gap"
        elif [[ $expected && $policy != restart ]] && within 300 is_heard; then
            decided=true
        fi
        "strike_$fault" "${victim_of[$fault]}"
        strikes=$((strikes + 1))
    done
    each_fault after
    $ended || [[ $failed == true && $policy != continue ]] || send USR1
    [[ $ended == true && $handed_over != true ]] || : >go
}

run_job() {
    local timeout=15 patience=10 wrapper=() options=() shell=ssh stay=stay output='' command=()
    local expected='' ended=false failed=false decided=false strikes=0 quiet=true unsure=() late=() cut=() holders=() readers=()
    local handed_over=false queue_holder='' queue_waiter=''
    local -A target=()
    rm -f ready/* log events go doomed struck ./*.fifo ./*.read
    install -m 666 /dev/null log
    draw_faults
    draw_shape
    # A node that is short of processes, descriptors or directories fails before its mounts, with another message.
    if ((16#${hash:8:1} < SHARED_SIXTEENTHS)) && [[ " ${faults[*]} " != *\ @(no_*|hung_start|hung_scratch|full_tmp)\ * ]]; then
        options+=(--share --share-dir "$SOURCE/tests:ro")
    fi
    if ((16#${hash:9:1} < QUEUED_SIXTEENTHS)) && can_queue; then fill_queue; fi
    each_fault prepare
    launch
    [[ ! $queue_holder ]] || pass_queue
    if [[ " ${faults[*]} " =~ \ ($LAUNCH_FAULTS)\  ]]; then
        : >struck
        each_fault strike
    elif within 30000 ready_or_returned && ! has_returned; then
        strike
    else
        broken hangs 'the ranks did not all start'
    fi
    [[ $policy != restart ]] || patience=$((patience + 15))
    if within $((patience * 1000)) has_returned; then
        judge
    else
        is_clean_on "${NODES[@]}" || true
        broken hangs "no return within $patience s, with$LEFT"
    fi
    each_fault repair
    [[ ! $queue_holder ]] || empty_queue
    kill "${holders[@]}" "${readers[@]}" 2>/dev/null || true
    if [[ $complaints ]]; then report && reboot_lab; fi
    rm -f "$JOB_OUT" "$JOB_ERR"
}

learn_inits() {
    local node
    for node in "${NODES[@]}"; do read -r "init[$node]" <"$TEST_DIR/lab/$node/init"; done
}

# What a broken promise has left must not be counted against the next job.
reboot_lab() {
    local node
    for node in "${NODES[@]}"; do lab poweroff "$node" && lab boot "$node"; done
    learn_inits
    file_server=()
}

# soak JOB...: runs those jobs, with the faults named in SOAK_FAULTS or else all. Fails if a promise was broken.
soak() {
    local seed=${SEED:-$SRANDOM} job hash fault deck=() faults complaints
    local -A init=() victim_of=() parent=() file_server=() counts=([survivors]=0 [hangs]=0 [statuses]=0 [lines]=0 [files]=0)
    shopt -s nullglob
    exec {NEVER}<> <(:)
    # shellcheck disable=SC2086 # a list of words
    [[ ${SOAK_FAULTS-} == files ]] || make_deck ${SOAK_FAULTS-}
    lab disk "${NODES[@]}"
    learn_inits
    on head mkdir ready own real served full
    on head cp "$MPILITE" own/
    for job; do
        hash=$(md5sum <<<"$seed $job")
        RANDOM=$((16#${hash:0:7})) complaints=''
        if [[ ${SOAK_FAULTS-} == files ]] || { [[ ! ${SOAK_FAULTS-} ]] && ((16#${hash:7:1} < 4)); }; then run_staged_job; else run_job; fi
    done
    for job in "${file_server[@]}"; do kill -KILL "$job"; done
    echo "soak: seed $seed: $# jobs, ${counts[survivors]} survivors, ${counts[hangs]} hangs," \
        "${counts[statuses]} wrong statuses, ${counts[lines]} lost lines, ${counts[files]} lost or mixed files"
    ((counts[survivors] + counts[hangs] + counts[statuses] + counts[lines] + counts[files] == 0)) || exit 1
}
