# shellcheck shell=bash
# How time and memory grow with the job. The agents all run on the head, through the stand-in remote shell.

# measure TITLE COMMAND: the best of three runs, and the largest resident size of any process that was waited for.
measure() {
    local _ best='' result
    for _ in 1 2 3; do
        result=$(MPILITE_RSH=$STAGE/tools/standin lab on head /usr/bin/time -f '%e %M' -o /tmp/time \
            timeout 120 bash -o pipefail -c "$2" >/dev/null </dev/null && lab on head cat /tmp/time) || result='failed'
        best=$(printf '%s\n' ${best:+"$best"} "$result" | sort -n | head -n 1)
    done
    awk -v title="$1" '{ if (NF < 2) printf "  %-44s failed\n", title; else printf "  %-44s %7.2f s %7.1f MiB\n", title, $1, $2 / 1024 }' <<<"$best"
}

row_growth() {
    local size
    printf '\nGrowth: the best time of three, and the largest process\n'
    for size in '100 1' '100 10' '100 100' '1000 1' '1000 10'; do
        measure "${size% *} agents x ${size#* } ranks: put, fence, get" "mpilite -host 'v[1-${size% *}]' -ppn ${size#* } pmi1_client"
    done
    for size in 256 2560; do
        measure "$size MB of lines from 8 ranks" "mpilite -host 'v[1-4]:2' sh -c 'yes $(printf '%0127d' 0) | head -c $((size / 8))M' | cat"
        measure "$size MB of stdin" "head -c ${size}M /dev/zero | mpilite -host v1 wc -c"
    done
    : >input
    for size in 10000 100000; do
        measure "$size new files fetched" "rm -rf /tmp/out; mpilite -host v1 --stage input --fetch /tmp/out sh -c 'seq $size | xargs touch'"
        measure "$size files staged" "mpilite -host v1 --stage /tmp/out true"
    done
    lab on head rm -r /tmp/out
    for size in 6500 65000; do
        seq -f 'v%g slots=4' "$size" >"hosts.$size"
        measure "a hostfile of $size lines, --dry-run" "mpilite --dry-run -hostfile hosts.$size true"
    done
}
