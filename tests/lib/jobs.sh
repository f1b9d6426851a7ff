# shellcheck shell=bash disable=SC2034 # the tests read these variables
# Running commands as the ordinary user; in a lab, on the head or on $NODE. Stdin is the caller's.

STATUS='' ELAPSED_MS='' OUT='' ERR='' PID='' JOB_OUT='' JOB_ERR=''
commands=0
declare -A waiter_of=() files_of=()

note_command() {
    commands=$((commands + 1))
    printf '%s$ %.300s\n' "$commands" "$*" >&"$LOG"
}

# run COMMAND...: sets STATUS and ELAPSED_MS, and OUT and ERR to the files that hold its output.
run() {
    note_command "$@"
    OUT=$TEST_DIR/$commands.stdout ERR=$TEST_DIR/$commands.stderr
    local began=${EPOCHREALTIME/./}
    # As a job, so that bash says nothing into ERR and does not follow a command that dies of SIGINT.
    in_background "$OUT" "$ERR" '' "$@"
    await "$!" "$began"
}

# Without job control, a shell's background jobs ignore INT and QUIT, and share its process group.
in_background() {
    local out=$1 err=$2 pid_file=$3
    shift 3
    if in_lab; then set -- lab ${pid_file:+-p "$pid_file"} on "${NODE:-head}" "$@"; fi
    : >"$out" 2>"$err"
    set -m
    exec "$@" <&0 >>"$out" 2>>"$err" {LOG}>&- &
    set +m
}

await() {
    STATUS=0
    wait "$1" 2>/dev/null || STATUS=$?
    ELAPSED_MS=$(((${EPOCHREALTIME/./} - $2) / 1000))
}

# start COMMAND...: in the background, leading a process group, with default signal dispositions.
# Sets PID, and JOB_OUT and JOB_ERR to the files that its output goes to.
start() {
    note_command "$@" '&'
    JOB_OUT=$TEST_DIR/$commands.stdout JOB_ERR=$TEST_DIR/$commands.stderr
    local pid_file=$TEST_DIR/$commands.pid
    in_background "$JOB_OUT" "$JOB_ERR" "$pid_file" "$@"
    local waiter=$!
    PID=$waiter
    if in_lab; then
        wait_for 10 test -s "$pid_file"
        PID=$(<"$pid_file")
    fi
    waiter_of[$PID]=$waiter files_of[$PID]=$TEST_DIR/$commands
}

# finish [PID]: waits for what `start` started, and sets what `run` sets. ELAPSED_MS counts from this call.
finish() {
    local pid=${1:-$PID}
    OUT=${files_of[$pid]}.stdout ERR=${files_of[$pid]}.stderr
    await "${waiter_of[$pid]}" "${EPOCHREALTIME/./}"
}
