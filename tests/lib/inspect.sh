# shellcheck shell=bash
# What is in a sandbox: processes and files, on the head and on every node.

in_lab() {
    [[ -d $TEST_DIR/lab ]]
}

# Prints "PID NODE/init" for each node of a lab, or else "PID NODE" by what a process's environment tells.
locate_processes() {
    local file
    if in_lab; then
        for file in "$TEST_DIR"/lab/*/init; do
            [[ ! -e $file ]] || echo "$(<"$file") ${file#"$TEST_DIR/lab/"}"
        done
        return
    fi
    { grep -sHzF -e "TEST_DIR=$TEST_DIR" -e STANDIN_HOST= /proc/[0-9]*/environ || true; } | tr '\0' '\n' |
        awk -F '[/=]' -v mine="TEST_DIR=$TEST_DIR" '
            $4 == "environ:STANDIN_HOST" { host[$3] = $5 }
            $0 == "/proc/" $3 "/environ:" mine { ours[$3] }
            END { for (pid in ours) print pid, (pid in host ? host[pid] : "head") }'
}

# procs [REGEX]: prints "NODE PID STATE COMMAND" for each live process whose line matches. It leaves out the
# test's own process group, the harness and the lab's daemons. The test can signal these pids on any node.
procs() {
    local places table
    places=$(locate_processes)
    table=$(ps -ww -e -o pid=,pgid=,pidns=,uid=,state=,args=)
    printf '%s\n' "$places" = "$table" | REGEX=${1-} awk -v self=$$ \
        -v supervisor="${SUPERVISOR:-1}" -v isolation="$ISOLATION" '
        $0 == "=" { listing = 1; next }
        !listing { if (sub("/init$", "", $2)) { init[$1] = $2; lab = 1 } else if (NF) place[$1] = $2; next }
        { rows[++count] = $0 }
        $1 == self || $1 == supervisor { harness[$2] }
        $1 in init { node_of[$3] = init[$1] }
        END {
            for (i = 1; i <= count; i++) {
                $0 = rows[i]
                if ($2 in harness || $1 in init || $5 == "Z" || (isolation == "none" && !($1 in place)))
                    continue
                if (lab && $6 ~ /(^|\/)(\[sshd\]|sshd|dropbear|munged|slurmctld|slurmd|slurmscriptd|rshd-listener|tools\/enter):?$/)
                    continue
                node = $3 in node_of ? node_of[$3] : $1 in place ? place[$1] : lab ? "outside" : "head"
                line = node " " $1 " " $5
                sub(/^ *[^ ]+ +[^ ]+ +[^ ]+ +[^ ]+ +[^ ]+ +/, "")
                line = line " " $0
                if (line ~ ENVIRON["REGEX"])
                    print line
            }
        }'
}

# pids [REGEX]
pids() {
    procs "$@" | cut -d ' ' -f 2
}

# count_is N [REGEX]: a condition for wait_for.
count_is() {
    (($(procs "${2-}" | wc -l) == $1))
}

# all_stopped [REGEX] and none_stopped [REGEX] also need at least one process to match.
all_stopped() {
    procs "$@" | awk '$3 !~ /[Tt]/ { wrong = 1 } END { exit wrong || !NR }'
}

none_stopped() {
    procs "$@" | awk '$3 ~ /[Tt]/ { wrong = 1 } END { exit wrong || !NR }'
}

# state_of PID: one letter, as in ps, or "gone".
state_of() {
    local stat
    if read -r stat 2>/dev/null <"/proc/$1/stat" && stat=${stat##*) } && [[ $stat != Z* ]]; then
        echo "${stat%% *}"
    else
        echo gone
    fi
}

# is_in_state PID STATE
is_in_state() {
    [[ $(state_of "$1") == "$2" ]]
}

# peak_kib PID: the most memory that it has had resident.
peak_kib() {
    awk '$1 == "VmHWM:" { print $2 }' "/proc/$1/status"
}

# A user's directory of job records outlives jobs by design, so only what is in it counts.
files_under() {
    local node=$1
    shift
    find "$@" -mindepth 1 ! \( -type d -regex '.*/mpilite-[0-9]+' \) -printf "$node %p\n" |
        sed 's|/proc/[0-9]*/root||'
}

# Prints "NODE PATH" for everything in /tmp and /dev/shm.
stray_files() {
    local pid node
    if in_lab; then
        while read -r pid node; do
            files_under "${node%/init}" "/proc/$pid/root/tmp" "/proc/$pid/root/dev/shm"
        done < <(locate_processes)
    elif [[ $ISOLATION == none ]]; then
        files_under head "$TEST_DIR/tmp"
    else
        files_under head /tmp /dev/shm
    fi
}

# The kernel does not let go of a process whose request the server has taken, even after SIGKILL.
all_are_killed() {
    local pid mask
    for pid in $(pids 'mpilite|sleep 600'); do
        mask=$(awk '$1 == "ShdPnd:" { print $2 }' "/proc/$pid/status") || return
        ((0x${mask:-0} & 1 << 8)) || return
    done
}
