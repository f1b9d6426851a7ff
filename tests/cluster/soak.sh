# shellcheck shell=bash
# A taste of `make soak`.
# shellcheck source=tests/lib/soak.sh
source "$SOURCE/tests/lib/soak.sh"

test_random_jobs_and_faults() { # nodes=4 limit=400
    soak {1..30}
}
