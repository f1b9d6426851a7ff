# shellcheck shell=bash disable=SC2034 # the tests read HOSTS
# For tests that signal a running job. They source it themselves.

HOSTS=(-host 'localhost,n1,n2')

# start_job RANKS WORDS...: returns when that many have said "ready".
start_job() {
    local ranks=$1
    shift
    start mpilite "$@"
    wait_for 20 has_lines "$ranks" '^ready' "$JOB_OUT"
}

# Nodes do not trust another user's binary in /var/tmp, and would be sent a copy at every launch.
use_own_binary() {
    mkdir bin
    cp "$MPILITE" bin
    PATH=$PWD/bin:$PATH
}

# roles NODE REGEX: the pids of its processes that are named mpilite-REGEX.
roles() {
    local pid
    for pid in $(pids "^$1 "); do
        [[ ! $(cat "/proc/$pid/comm" 2>/dev/null) =~ ^mpilite-($2)$ ]] || echo "$pid"
    done
}

# kill_roles NODE REGEX: at one moment, so that none sees another go.
kill_roles() {
    local victims
    mapfile -t victims < <(roles "$@")
    kill -STOP "${victims[@]}"
    kill -KILL "${victims[@]}"
}

# expect_json FILE FILTER LINE...: each line of FILE is JSON, and jq makes these lines of their array.
expect_json() {
    jq -R fromjson "$1" | jq -s -r -c "$2" >"$TEST_DIR/json" || fail "${1##*/} is not JSON lines"
    shift 2
    expect_file "$TEST_DIR/json" "$@"
}
