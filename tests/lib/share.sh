# shellcheck shell=bash
# For tests of --share.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

# strip_nodes NODE...: each is left with only busybox.
strip_nodes() {
    local node
    for node; do lab bare "$node"; done
}

# shared ARGUMENT...: runs a job with --share.
shared() {
    run mpilite --timeout 50 --share "$@"
}

# helpers_on NODE: the pids of its helpers, which under --share are the servers.
helpers_on() {
    local pid
    for pid in $(pids "^$1 "); do
        if grep -qsx mpilite-helper "/proc/$pid/comm"; then echo "$pid"; fi
    done
}
