# shellcheck shell=bash
# `make soak`: four labs side by side.
# shellcheck source=tests/lib/soak.sh
source "$SOURCE/tests/lib/soak.sh"

test_soak() { # nodes=4 limit=3600 each=1,2,3,4
    soak "$1" 520
}
