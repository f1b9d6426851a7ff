# shellcheck shell=bash disable=SC2034,SC2154 # soak.sh owns these variables
# The soak's faults. Each is a row of the table and some of these functions, which get the fault's node:
#   prepare_NAME  before the launch            aim_NAME     once all ranks run: finds its target
#   strike_NAME   then, in the order drawn     after_NAME   once all have struck
#   repair_NAME   when the job has been judged
# They say what the manual then allows, through may_end_with, ends_with, fails_with and these lists of nodes:
#   unsure  lines that they had under way may be missing     late  they need only be clean by their lease

# A `condition` holds from the start. A `launch` fault strikes at any moment of it, and the others once all ranks run.
# Two faults do not meet if both use the output (o), the event log (e), the file server (s) or /tmp (t).
# Nor does a pause meet a frozen agent of the head (c), which the front wakes when it is continued.
#   name              kind       weight  uses
FAULT_TABLE='
    stubborn_below    condition  4
    thin_link         condition  2
    slow_output       condition  3       o
    slow_events       condition  3       e
    full_tmp          condition  2       t
    full_events       condition  1       e
    hung_unused       condition  1       s
    early_signal      launch     4
    timeout           launch     1
    no_forks          launch     2       oe
    no_descriptors    launch     2       oe
    full_output       launch     1       o
    hung_start        launch     1       se
    failure           job        6
    signal            job        6
    kill_command      job        2
    pause             job        4       c
    cleaned_tmp       job        3       t
    hung_events       job        1       se
    hung_output       job        1       so
    kill_front        job        2
    kill_head_agent   job        2
    freeze_head_agent job        1       c
    hung_scratch      node       1       st
    kill_agent        node       3
    kill_keeper       node       2
    kill_shell        node       3
    freeze_agent      node       1
    freeze_keeper     node       1
    freeze_shell      node       1
    short_cut         node       2
    long_cut          node       1
    mute              node       1
    deaf              node       1
    power_off         node       1'

# make_deck [NAME... | -NAME...]: each of those faults, or of all but those, as often as its weight.
make_deck() {
    local name kind weight uses
    declare -gA KIND=() USES=()
    LAUNCH_FAULTS=''
    while read -r name kind weight uses; do
        KIND[$name]=$kind USES[$name]=$uses
        [[ $kind != launch ]] || LAUNCH_FAULTS+=${LAUNCH_FAULTS:+|}$name
        [[ " $* " != *" -$name "* && (${1--} == -* || " $* " == *" $name "*) ]] || continue
        while ((weight--)); do deck+=("$name"); done
    done <<<"${FAULT_TABLE#$'\n'}"
    for name; do [[ ${KIND[${name#-}]-} ]] || fail "no such fault: $name"; done
}

# What a fault means for the job

# The first cause that mpilite hears of decides, and faults in a row race to be that one.
may_end_with() {
    $decided || expected+=" $*"
}

# The user ends the job. Output that is held up may then be dropped.
ends_with() {
    may_end_with "$1"
    ended=true
    ! drawn slow_output || unsure+=(head)
}

# A failure, which --on-failure may mend.
fails_with() {
    [[ $policy == restart ]] || may_end_with "$1"
    failed=true quiet=false
}

loses() {
    fails_with 125
    unsure+=("$1")
}

# For a fault that only silence reveals.
be_impatient() {
    timeout=2 patience=25
}

is_up() {
    [[ -e $TEST_DIR/lab/$1/init ]]
}

# The job may be over already.
send() {
    kill "-$1" "${2-$PID}" 2>/dev/null || true
}

# find_role FAULT NODE agent|keeper
find_role() {
    target[$1]=$(pgrep -o --ns "${init[$2]}" --nslist pid -x "mpilite-$3") || fail "job $job has no $3 on $2"
}

# find_shell FAULT NODE: the remote shell that leads there.
find_shell() {
    target[$1]=$(pgrep -o -f "^ssh .* $2 /bin/sh") || fail "job $job has no remote shell for $2"
}

# The user, and the ranks

strike_failure() {
    : >doomed
    send USR2
    fails_with "$CODE"
}

strike_signal() {
    send "$signal"
    ends_with $((128 + signal))
}

# After /tmp is cleaned, the job needs a moment to be found again.
kill_by_command() {
    has_returned || on head timeout "$patience" mpilite --kill soak &>/dev/null || has_returned || { nap 0.2 && false; }
}

prepare_kill_command() { options+=(--name soak); }

strike_kill_command() {
    ends_with 143
    kill_by_command || ! drawn cleaned_tmp || drawn pause || within 6000 kill_by_command || true
}

after_kill_command() {
    ! drawn cleaned_tmp || ! drawn pause || { send CONT && within 6000 kill_by_command; } || true
}

ranks_stand_still() {
    all_stopped ' /bin/sh [^ ]*/soak_rank '
}

# The faults that follow meet a suspended job.
strike_pause() {
    send "$stop"
    ((strikes)) || within 10000 ranks_stand_still || broken hangs 'the ranks did not stop'
}

after_pause() { send CONT; }

# The launch

prepare_early_signal() { moment=0.$((RANDOM % 2))$((RANDOM % 10))$((RANDOM % 10)); }

strike_early_signal() {
    # Before the lab has handed over to mpilite, QUIT would leave a core file.
    ((signal != 3)) || signal=15
    nap "$moment"
    strike_signal
    unsure+=(head)
}

prepare_timeout() {
    options+=(--timeout "0.$((RANDOM % 8))$((RANDOM % 9 + 1))")
    ends_with 124
    unsure+=(head)
}

# limit OPTION: on the head, or in every login.
limit() {
    if ((RANDOM % 2)); then wrapper+=(prlimit "$1"); else shell="ssh %h prlimit $1"; fi
    habit=plain stay='' late=(head)
    # An event log that cannot be opened is refused as a wrong argument is.
    may_end_with 0 125 ${events:+2}
}

prepare_no_forks() { limit --nproc=$((RANDOM % 24 + 1)); }

prepare_no_descriptors() { limit --nofile=$((RANDOM % 56 + 4)); }

# mpilite's own processes

strike_kill_front() {
    send KILL
    expected+=' 137' ended=true unsure+=(head) late+=(head)
}

# The status so far dies with the head's agent, and the front knows only its own signals.
lose_head() {
    expected+=' 125' ended=true unsure+=(head)
    ! drawn signal || expected+=" $((128 + signal))"
    # After a failure, that agent may have handed over to the next attempt already, which then runs to its end.
    [[ $policy != restart || $failed != true ]] || expected+=' 0' handed_over=true
}

aim_kill_head_agent() { find_role kill_head_agent head agent; }
strike_kill_head_agent() { send KILL "${target[kill_head_agent]}" && lose_head; }

prepare_freeze_head_agent() { be_impatient; }
aim_freeze_head_agent() { find_role freeze_head_agent head agent; }
strike_freeze_head_agent() { send STOP "${target[freeze_head_agent]}" && lose_head; }

aim_kill_agent() { find_role kill_agent "$1" agent; }
strike_kill_agent() { send KILL "${target[kill_agent]}" && loses "$1"; }

aim_kill_keeper() { find_role kill_keeper "$1" keeper; }
strike_kill_keeper() { send KILL "${target[kill_keeper]}" && fails_with 125; }

aim_kill_shell() { find_shell kill_shell "$1"; }
strike_kill_shell() { send KILL "${target[kill_shell]}" && loses "$1"; }

prepare_freeze_agent() { be_impatient; }
aim_freeze_agent() { find_role freeze_agent "$1" agent; }
strike_freeze_agent() { send STOP "${target[freeze_agent]}" && loses "$1"; }

prepare_freeze_keeper() { be_impatient; }
aim_freeze_keeper() { find_role freeze_keeper "$1" keeper; }
strike_freeze_keeper() { send STOP "${target[freeze_keeper]}" && fails_with 125; }

prepare_freeze_shell() { be_impatient; }
aim_freeze_shell() { find_shell freeze_shell "$1"; }
strike_freeze_shell() { send STOP "${target[freeze_shell]}" && loses "$1"; }

# The network

# Each rank's lines fit in its pipe, so they are still under way when the faults strike.
keep_output_small() {
    padding=80
}

prepare_thin_link() {
    keep_output_small
    lines=$((lines / 2)) binary=$PWD/own/mpilite
    lab thin "$1" 2mbit
}

repair_thin_link() { ! is_up "$1" || lab thin "$1"; }

strike_short_cut() {
    lab cut "$1"
    { nap 0.3 && lab mend "$1"; } &
    target[short_cut]=$!
}

# A node cannot hear that its parent has gone until TCP tries again.
after_short_cut() { ((${#unsure[@]} == 0)) || late+=("$1"); }
repair_short_cut() { [[ ! ${target[short_cut]-} ]] || wait "${target[short_cut]}"; }

cut_off() {
    loses "$1"
    late+=("$1") cut+=("$1")
}

prepare_long_cut() { be_impatient; }
strike_long_cut() { lab cut "$1" && cut_off "$1"; }
repair_long_cut() { lab mend "$1"; }

prepare_mute() { be_impatient; }
strike_mute() { lab drop "$1" sent && cut_off "$1"; }
repair_mute() { lab drop "$1" nothing; }

prepare_deaf() { be_impatient; }
strike_deaf() { lab drop "$1" received && cut_off "$1"; }
repair_deaf() { lab drop "$1" nothing; }

prepare_power_off() { be_impatient; }
strike_power_off() { lab poweroff "$1" && cut_off "$1"; }

repair_power_off() {
    is_up "$1" || lab boot "$1"
    learn_inits
    unset "file_server[$1]"
}

# Readers

# read_slowly NAME: from NAME.fifo, which starts full of empty lines, to NAME.read. It begins 0.3 s after the first fault.
read_slowly() {
    mkfifo -m 666 "$1.fifo"
    exec 8<>"$1.fifo"
    exec 9<"$1.fifo"
    head -c 65536 /dev/zero | tr '\0' '\n' >&8
    # The reader must not see an end before mpilite has opened the FIFO.
    sleep 600 9<&- &
    holders+=($!)
    {
        local chunk
        within 100000 test -e struck
        nap 0.3
        while IFS= read -rN 16384 chunk; do printf %s "$chunk" && nap 0.01; done
        printf %s "$chunk"
    } <&9 8>&- >"$1.read" &
    readers+=($!)
    exec 8>&- 9<&-
}

# stdout_to FILE
stdout_to() {
    # shellcheck disable=SC2016 # for that shell
    wrapper=(sh -c 'exec "$@" >"$0"' "$1" "${wrapper[@]}")
}

prepare_slow_output() {
    keep_output_small
    read_slowly output
    stdout_to output.fifo
    output=output.read
}

prepare_slow_events() {
    read_slowly events
    events=events.fifo
}

# File systems

strike_cleaned_tmp() {
    local node
    for node in head "$1"; do
        ! is_up "$node" || on "$node" find /tmp /dev/shm -mindepth 1 -delete 2>/dev/null || true
    done
}

prepare_full_tmp() {
    binary=$PWD/own/mpilite
    [[ $habit != plain || ! $stay ]] || habit=pmi
    lab fill head /tmp /dev/shm
    lab fill "$1" /tmp /dev/shm
}

repair_full_tmp() {
    lab empty head /tmp /dev/shm
    ! is_up "$1" || lab empty "$1" /tmp /dev/shm
}

prepare_full_events() {
    events='' quiet=false
    options+=(--events /dev/full)
}

prepare_full_output() {
    stdout_to /dev/full
    lines=$((lines + 1)) unsure+=(head)
    fails_with 125
}

# serve NODE DIRECTORY: the files of `real`, through a server that can be stopped.
serve() {
    AS=root on "$1" bindfs real "$2"
    file_server[$1]=$(pgrep -n --ns "${init[$1]}" --nslist pid -x bindfs)
}

hang() {
    kill -STOP "${file_server[$1]}"
}

# unserve NODE DIRECTORY
unserve() {
    send CONT "${file_server[$1]}"
    ! is_up "$1" || AS=root on "$1" umount -l "$2"
    unset "file_server[$1]"
    [[ $complaints ]] || within 5000 is_clean_on "$1" || broken survivors "left once the file server answers again: $LEFT"
    rm -rf real/*
}

prepare_hung_unused() {
    serve head served && hang head
    wrapper+=(env "TMPDIR=$PWD/served")
    binary=$PWD/own/mpilite
}

repair_hung_unused() { unserve head served; }

prepare_hung_start() {
    install -m 666 /dev/null real/file
    serve head served && hang head
    pick --events --report-pid --stage
    events='' unsure+=(head)
    options+=(--timeout 0.5 "$PICKED" served/file)
    ends_with 124
}

repair_hung_start() { unserve head served; }

prepare_hung_events() {
    serve head served
    events='' quiet=false
    options+=(--events served/events)
}

strike_hung_events() { hang head; }
repair_hung_events() { unserve head served; }

prepare_hung_output() {
    serve head served
    if ((RANDOM % 2)); then stdout_to served/output; else options+=(-outfile-pattern served/output); fi
    output=real/output unsure+=(head)
    install -m 666 /dev/null real/output
}

strike_hung_output() { hang head; }

# The job would wait for its last output.
after_hung_output() {
    send TERM
    ends_with 143
    ! drawn kill_head_agent && ! drawn freeze_head_agent || expected+=' 143'
}

repair_hung_output() { unserve head served; }

prepare_hung_scratch() {
    serve "$1" /dev/shm
    quiet=false patience=$((patience + 5))
}

strike_hung_scratch() { hang "$1"; }
repair_hung_scratch() { unserve "$1" /dev/shm; }
