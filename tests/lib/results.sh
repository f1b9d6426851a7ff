# shellcheck shell=bash
# For tests of what comes back from the nodes.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

# expect_tree DIR PATH...: exactly these paths are in it.
expect_tree() {
    find "$1" -mindepth 1 -printf '%P\n' | LC_ALL=C sort >"$TEST_DIR/tree"
    expect_file "$TEST_DIR/tree" "${@:2}"
}

# More than 1 MiB of a file has arrived in a private folder below `out`.
has_partial_file() {
    [[ $(find out -path '*/.mpilite-*' -type f -size +1M 2>/dev/null) ]]
}

# A remote shell that holds up what the node sends after the first 2 MiB, until the file `go` exists.
stalling_shell() {
    cat >stalling <<TEXT
#!/bin/bash
"$MPILITE_RSH" "\$@" | {
    stdbuf -o0 head -c 2M
    touch "$PWD/stalled"
    until [[ -e "$PWD/go" ]]; do sleep 0.02; done
    exec cat
}
TEXT
    chmod +x stalling
    MPILITE_RSH=$PWD/stalling
    touch input
}
