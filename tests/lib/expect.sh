# shellcheck shell=bash
# Verdicts. The expect_* functions judge the command that `run` or `finish` saw last.

# Ends the test, even from a subshell, and shows where it was and what its last commands printed.
fail() {
    local frame file
    trap - ERR
    {
        echo "FAILED: $*"
        for ((frame = 1; frame < ${#FUNCNAME[@]} - 1; frame++)); do
            echo "  at ${BASH_SOURCE[frame]#"$SOURCE/"}:${BASH_LINENO[frame - 1]} in ${FUNCNAME[frame]}"
        done
        while read -r file; do
            [[ -s $file ]] || continue
            echo "--- ${file##*/}"
            tail -c 4000 "$file" | tail -n 30 | cat -v | awk 1
        done < <(printf '%s\n' "$OUT" "$ERR" "$JOB_OUT" "$JOB_ERR" "$SCREEN" | sort -u)
    } >&"$LOG"
    : >"$TEST_DIR/failed"
    exit 1
}

skip() {
    echo "$*" >"$TEST_DIR/skipped"
    exit 0
}

# not COMMAND...: use it for `!`, whose failure does not end a shell.
not() {
    type -- "$1" >/dev/null || fail "there is no command $1"
    if "$@"; then return 1; fi
}

# matches GLOB: some path does.
matches() {
    compgen -G "$1" >/dev/null
}

now_ms() {
    echo $((${EPOCHREALTIME/./} / 1000))
}

# to_ms SECONDS, which may have a fraction.
to_ms() {
    local ms
    printf -v ms '%.0f' "${1}e3"
    echo "$ms"
}

# wait_for SECONDS COMMAND...: until COMMAND succeeds.
wait_for() {
    local seconds=$1 _began _limit _waited _nap
    _began=$(now_ms) _limit=$(to_ms "$1")
    shift
    until "$@"; do
        _waited=$(($(now_ms) - _began))
        ((_waited < _limit)) || fail "not true within $seconds s: $*"$'\n'"$(procs && stray_files)"
        # Each look starts several processes, so a long wait looks less often: every 20 to 220 ms.
        printf -v _nap '0.%03d' $((20 + (_waited < 4000 ? _waited / 20 : 200)))
        sleep "$_nap"
    done
}

# holds_for SECONDS COMMAND...: COMMAND succeeds all that time.
holds_for() {
    local seconds=$1 deadline
    deadline=$(($(now_ms) + $(to_ms "$1")))
    shift
    while "$@"; do
        (($(now_ms) < deadline)) || return 0
        sleep 0.1
    done
    fail "not true for $seconds s: $*"$'\n'"$(procs && stray_files)"
}

# has_lines N REGEX FILE: at least N lines match. A condition for wait_for.
has_lines() {
    [[ -e $3 ]] && (($(grep -acE -e "$2" "$3") >= $1))
}

# expect_equal ACTUAL EXPECTED
expect_equal() {
    [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# expect_status N...: one of them.
expect_status() {
    [[ " $* " == *" $STATUS "* ]] || fail "expected status $*, got $STATUS"
}

# expect_file FILE [LINE...]: exactly these lines; with none, nothing at all.
expect_file() {
    local file=$1 difference
    shift
    difference=$({ (($# == 0)) || printf '%s\n' "$@"; } | diff -a -u --label expected --label actual - "$file") ||
        fail "${file##*/} differs:"$'\n'"$(head -n 40 <<<"$difference")"
}

expect_stdout() {
    expect_file "$OUT" "$@"
}

expect_stderr() {
    expect_file "$ERR" "$@"
}

# expect_stdout_unordered LINE...: exactly these lines, in any order.
expect_stdout_unordered() {
    sort "$OUT" >"$OUT.sorted"
    expect_file "$OUT.sorted" "$(printf '%s\n' "$@" | sort)"
}

# expect_match FILE REGEX...: each matches some line.
expect_match() {
    local file=$1 regex
    shift
    for regex; do grep -aqE -e "$regex" "$file" || fail "nothing in ${file##*/} matches: $regex"; done
}

expect_no_match() {
    local code=0
    grep -aqE -e "$2" "$1" || code=$?
    ((code == 1)) || fail "${1##*/} should be there and not match: $2"
}

# Status 0, and not a word on stderr.
expect_success() {
    expect_status 0
    expect_file "$ERR"
}

# expect_message REGEX...: stderr is one line of mpilite's, and each matches it.
expect_message() {
    (($(wc -l <"$ERR") == 1)) || fail "expected one line on stderr"
    expect_match "$ERR" '^mpilite: ' "$@"
}

# expect_within SECONDS: how long `run` or `finish` took.
expect_within() {
    ((ELAPSED_MS <= $(to_ms "$1"))) || fail "took $ELAPSED_MS ms, more than $1 s"
}

# A condition for wait_for: no process is left, and no file in /tmp or /dev/shm.
is_clean() {
    [[ ! $(procs && stray_files) ]]
}

# The same, at this very moment.
expect_clean() {
    local left
    left=$(procs && stray_files)
    [[ ! $left ]] || fail "left behind:"$'\n'"$left"
}
