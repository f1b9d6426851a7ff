# shellcheck shell=bash
# `make soak`: eight labs side by side share out the jobs, since most of a job's time is spent waiting.
# shellcheck source=tests/lib/soak.sh
source "$SOURCE/tests/lib/soak.sh"

test_soak() { # nodes=4 limit=7200 each=1,2,3,4,5,6,7,8
    local range=${SOAK_JOBS:-1-2000} jobs
    mapfile -t jobs < <(seq $((${range%-*} + $1 - 1)) 8 "${range#*-}")
    soak "${jobs[@]}"
}
