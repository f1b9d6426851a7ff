# shellcheck shell=bash
# A taste of `make soak`.
# shellcheck source=tests/lib/soak.sh
source "$SOURCE/tests/lib/soak.sh"

# Faults that mpilite does not yet withstand.
LEFT_OUT=(freeze_keeper freeze_agent freeze_head_agent hung_scratch hung_output kill_front)

test_random_jobs_and_faults() { # nodes=4 limit=400
    SOAK_FAULTS=${SOAK_FAULTS:-${LEFT_OUT[*]/#/-}}
    soak {1..30}
}
