# shellcheck shell=bash disable=SC2016,SC2034 # the inner shell and race.sh read these variables
# The rows with real MPI programs: the time from start to finish, and the speed of messages in between.

LIBRARIES=(mpich4 mpich5 mvapich intel ompi4 ompi5)
# With 2 local ranks, and on 4 nodes. MPICH 4 often hangs in MPI_Finalize across nodes, under its own launcher too.
declare -A MPI_TARGETS=([mpich4]=1 [mpich5]='0.2 0.6' [mvapich]='0.8 0.9' [intel]='0.65 0.8' [ompi4]='0.3 0.55'
    [ompi5]='0.1 0.2')

# Sets BY_HAND to what fast start sets for this library. Its directory of providers ends with the job, so it is copied.
learn_fast_start() {
    use_mpi "$1"
    mapfile -t BY_HAND < <(lab on head mpilite -v "$MPI/basic" exec sh -c \
        '[ -z "$FI_PROVIDER_PATH" ] || { rm -rf providers && cp -a "$FI_PROVIDER_PATH" providers; }' 2>&1 </dev/null |
        sed -n 's/.*fast start sets //p' | tr ' ' '\n' | sed "s|^FI_PROVIDER_PATH=.*|FI_PROVIDER_PATH=$PWD/providers|")
    printf '\n%s: fast start sets %s\n' "$1" "${BY_HAND[*]:-nothing}"
}

row_mpi() {
    local library local_target nodes_target PEERS BY_HAND FLOOR=''
    for library in "${LIBRARIES[@]}"; do
        learn_fast_start "$library"
        PEERS=("$library" "$library+")
        read -r local_target nodes_target <<<"${MPI_TARGETS[$library]}"
        LIBRARY=$library race "MPI, 2 local ranks, $library" "$local_target" 7 '' 2 "$MPI/hello"
        [[ ! $nodes_target ]] || LIBRARY=$library race "MPI, 4 nodes, $library" "$nodes_target" 5 4 1 "$MPI/hello"
    done
}

# spread FILE COLUMN: the median, the least and the most.
spread() {
    cut -d ' ' -f "$2" "$1" | sort -n |
        awk '{ all[NR] = $1 } END { if (NR) printf "%s (%s to %s)", all[int((NR + 1) / 2)], all[1], all[NR]; else printf "failed" }'
}

row_messages() {
    local library hosts round mode limit
    local -A options=([with]='' [without]=--no-fast-start)
    printf '\nMessages between 2 ranks, with and without fast start: median (range) of 3\n'
    printf '  %-8s %-8s %-26s %-26s %-26s %s\n' '' '' '8 bytes, us: with' without '1 MiB, MB/s: with' without
    for library in "${LIBRARIES[@]}"; do
        use_mpi "$library"
        # The figures are printed before MPI_Finalize, where MPICH 4 may hang.
        limit=$([[ $library == mpich4 ]] && echo 2 || echo 20)
        for hosts in head:2 n1,n2; do
            truncate -s 0 speed.{with,without}
            for round in 1 2 3; do
                for mode in with without; do
                    # shellcheck disable=SC2086 # no option is no word
                    lab on head mpilite ${options[$mode]} --timeout "$limit" -host "$hosts" "$MPI/traffic" speed \
                        </dev/null 2>/dev/null | grep '^[0-9]' >>"speed.$mode" || true
                done
            done
            printf '  %-8s %-8s %-26s %-26s %-26s %s\n' "$library" "$([[ $hosts == head* ]] && echo local || echo '2 nodes')" \
                "$(spread speed.with 1)" "$(spread speed.without 1)" "$(spread speed.with 2)" "$(spread speed.without 2)"
        done
    done
}
