# shellcheck shell=bash
# A taste of `make soak`.
# shellcheck source=tests/lib/soak.sh
source "$SOURCE/tests/lib/soak.sh"

# Faults that mpilite does not yet withstand.
LEFT_OUT=(hung_unused hung_start hung_events hung_output hung_scratch cleaned_tmp freeze_head_agent freeze_keeper slow_events)

test_random_jobs_and_faults() { # nodes=4 limit=400
    SOAK_FAULTS=${SOAK_FAULTS:-${LEFT_OUT[*]/#/-}}
    soak {1..30}
}
