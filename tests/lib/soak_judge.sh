# shellcheck shell=bash disable=SC2154 # soak.sh owns these variables
# The promises that the soak checks once mpilite has returned, and its report of those that were broken.

# broken survivors|hangs|statuses|lines WORDS
broken() {
    counts[$1]=$((counts[$1] + 1))
    complaints+="  $1: $2"$'\n'
}

report() {
    local fault
    echo -n "broken: seed $seed, job $job:"
    for fault in "${faults[@]}"; do echo -n " $fault@${victim_of[$fault]}"; done
    echo ", gap $gap"
    echo "  ${command[*]}" | sed "s|$PWD/||g; s|$STAGE/[^ ]*/||g"
    echo -n "$complaints"
    head -n 5 "$JOB_ERR" | sed 's/^/  | /'
}

# is_under NODE NODE...: whether the first is one of the others, or is reached through one.
is_under() {
    local node=$1
    shift
    until [[ " $* " == *" $node "* ]]; do
        [[ $node != head ]] || return 1
        node=${parent[$node]-head}
    done
}

# is_clean_on NODE...: sets LEFT to what is there. It starts no process, so that it sees the very instant.
is_clean_on() {
    local node root path pid name state flags place places
    LEFT=''
    for node; do
        root=/proc/${init[$node]}/root
        for path in "$root"/proc/[0-9]*/stat; do
            read -r pid name state _ _ _ _ _ flags _ 2>/dev/null <"$path" || continue
            # Flag 4 is that of a process that is inside its exit.
            [[ $pid != 1 && $name != '(sshd'* && $name != '(bindfs)' && $((flags & 4)) == 0 ]] || continue
            # A process that is stuck in the kernel is left.
            [[ $state != D || ! ${file_server[$node]-} ]] || continue
            LEFT+=" $node:$name:$state"
        done
    done
    # A queued job's record stays for the lease of a node that it has lost.
    for node; do
        root=/proc/${init[$node]}/root places=("$root/tmp")
        [[ ${file_server[$node]-} && $node != head ]] || places+=("$root/dev/shm")
        for place in "${places[@]}"; do
            for path in "$place"/* "$place/mpilite-$TEST_UID"/*; do
                [[ $path == */mpilite-$TEST_UID || $path == */filler || $path == */queue1-* ]] || LEFT+=" $node:${path#"$root"}"
            done
        done
    done
    [[ ! $LEFT ]]
}

# Whether both the front and the head's agent were struck.
lost_whole_head() {
    drawn kill_front && [[ ${target[kill_head_agent]-}${target[freeze_head_agent]-} ]]
}

# A node that is cut off ends its ranks within a little over --node-timeout for each level, and the grace.
judge_survivors() {
    local node shell reached=() lease=4000
    # A node whose reports no longer arrive cannot say that it still waits for its file server.
    if drawn hung_scratch && is_under "${victim_of[hung_scratch]}" "${unsure[@]}"; then
        late+=("${victim_of[hung_scratch]}") lease=$((lease + 7000))
    fi
    for node in "${NODES[@]}"; do is_under "$node" "${late[@]}" || reached+=("$node"); done
    is_clean_on "${reached[@]}" || broken survivors "at the return:$LEFT"
    ((${#late[@]})) && [[ ! $LEFT ]] || return 0
    ((timeout > 2)) || lease=$((lease + 3000 * (fanout == 32 ? 1 : nodes)))
    # The head's agent outlives a killed front while it waits for a node that closed without a report.
    ! drawn kill_front || lease=$((lease + 4000))
    ! drawn freeze_shell || lease=$((lease + 8000))
    if lost_whole_head; then
        # Only the next command removes the job's socket, and only TCP ends the ssh to a node that is cut off.
        within "$lease" not pgrep --ns "${init[head]}" --nslist pid -x mpilite-agent >/dev/null || true
        on head mpilite --jobs >/dev/null || true
        for node in "${cut[@]}"; do
            for shell in $(pgrep --ns "${init[head]}" --nslist pid -f "^ssh .* $node /bin/sh"); do send KILL "$shell"; done
        done
    fi
    within "$lease" is_clean_on "${NODES[@]}" || broken survivors "$((lease / 1000)) s after the return:$LEFT"
}

judge_copies() {
    local wrong
    wrong=$(awk '$1 < latest { print "rank " $2 " of attempt " $1 " ran in attempt " latest; exit } { latest = $1 }' log)
    [[ ! $wrong ]] || broken survivors "two copies: $wrong"
}

judge_status() {
    [[ " ${expected:-0} " == *" $STATUS "* ]] || broken statuses "$STATUS, not one of${expected:- 0}"
    # The loss of the head's agent is no failure only if that agent had asked for the next attempt.
    [[ $STATUS != 0 || $handed_over != true ]] || { grep -q '^mpilite: restarting' "$ERR" && ! grep -q 'lost this host' "$ERR"; } ||
        broken statuses "0, though the head's agent was lost"
    [[ $STATUS != 125 || $(<"$ERR") == *'mpilite: '* ]] || broken statuses '125 without a message'
    [[ $STATUS != 0 || $quiet != true || ! -s $ERR ]] || broken statuses '0 with a message'
}

# Each line is whole and follows its rank's last one, and all that the log says were printed are there.
judge_lines() {
    local index spared=' ' wrong
    [[ $stay || $STATUS == 0 ]] || unsure+=(head)
    for index in "${!hosts[@]}"; do ! is_under "${hosts[index]}" "${unsure[@]}" || spared+="$index "; done
    # Nobody knows where the ranks of a later attempt are, but none is lost in one that succeeds.
    wrong=$(awk -v each="$each" -v spared="$spared" -v status="$STATUS" '
        FILENAME == "log" { printed[$1 * 100 + $2] = $3; latest = $1; next }
        function is_due(name) {
            return name < 100 ? !index(spared, " " int(name / each) " ") : !status && int(name / 100) == latest
        }
        !NF && !begun { next }
        { begun = 1; line = $1 " " seen[$1] + 1 " " ENVIRON["PADDING"] " end" }
        $0 == line { seen[$1]++; next }
        # A rank that is ended in the middle of a line leaves its start.
        index(line, $0) == 1 && !cut[$1]++ { next }
        { print "line " FNR " is wrong: " substr($0, 1, 60); exit }
        END {
            for (name in printed)
                if (is_due(name + 0) && seen[name] < printed[name])
                    print "rank " name " has " seen[name] + 0 " of " printed[name] " lines"
        }' log "${output:-$OUT}")
    [[ ! $wrong ]] || broken lines "${wrong%%$'\n'*}"
}

# A job that was ended or failed in its launch may have no log yet.
judge_events() {
    local wrong
    [[ $events && -e ${events/.fifo/.read} ]] || return 0
    wrong=$(awk -v expected=" ${expected:-0} " -v started="$strikes" '
        !NF && !last { next }
        !/^[{]"version":1,"time":[^{}]*[}]$/ { print "event " NR " is torn: " substr($0, 1, 60); exit }
        !last && !/"event":"(start|end)"/ { print "the first event is no start"; exit }
        { last = $0 }
        END {
            if ((last || started) && !sub(/.*"event":"end","status":/, "", last))
                print "the last event is no end"
            else if (last && !index(expected, " " last + 0 " "))
                print "the last event has the status " last + 0
        }' "${events/.fifo/.read}")
    [[ ! $wrong ]] || broken lines "${wrong%%$'\n'*}"
}

has_ended() {
    [[ ! -e /proc/$1 ]]
}

judge() {
    local reader
    judge_survivors
    finish
    kill "${holders[@]}" 2>/dev/null || true
    for reader in "${readers[@]}"; do within 5000 has_ended "$reader" || true; done
    judge_copies
    judge_status
    judge_lines
    # Nobody is left to end the log then.
    lost_whole_head || judge_events
}
