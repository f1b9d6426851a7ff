# shellcheck shell=bash
# Size on disk, resident memory, and the CPU that silence costs.

kib_of() {
    stat -L -c %s "$@" | awk '{ sum += $1 } END { printf "%.0f", sum / 1024 }'
}

row_size() {
    printf '\nSize on disk, KiB: the launcher and its agents, without shared libraries\n'
    printf '  %-8s %9s\n' mpilite "$(kib_of "$MPILITE")" \
        mpich4 "$(kib_of /usr/bin/{mpiexec.hydra,hydra_pmi_proxy})" \
        mpich5 "$(kib_of "$MPI_ROOT"/mpich5/bin/{mpiexec.hydra,hydra_pmi_proxy})" \
        intel "$(kib_of "$MPI_ROOT"/intel/bin/{mpiexec.hydra,hydra_pmi_proxy,hydra_bstrap_proxy})"
    verdict "$(kib_of "$MPILITE")" 768 KiB
}

# Starts 8 ranks on 4 nodes and waits until all run. Their output goes to the command $1.
hold_job() {
    local reader=$1
    shift
    lab on head sh -c "mpilite -host n1:2,n2:2,n3:2,n4:2 \"\$@\" | $reader" - "$@" </dev/null 2>/dev/null &
    until count_is 8 "^n[0-9]+ [0-9]+ . $*"; do sleep 0.1; done
}

own_pids() {
    pids '^[a-z0-9]+ [0-9]+ . [^ ]*mpilite '
}

end_job() {
    lab on head mpilite --kill all
    wait || true
}

largest_peak() {
    local pid
    for pid in $(own_pids); do peak_kib "$pid"; done | sort -n | awk 'END { print $1 / 1024 }'
}

row_memory() {
    local reader
    printf '\nPeak resident memory of the largest mpilite process, 4 nodes x 2, over 3 s\n  idle\n'
    hold_job cat sleep 60
    sleep 3
    verdict "$(largest_peak)" 2 MiB
    end_job
    for reader in 'cat >/dev/null' 'sleep 8'; do
        echo "  under a flood into: $reader"
        hold_job "$reader" yes
        sleep 3
        verdict "$(largest_peak)" 16 MiB
        end_job
    done
}

# Prints "NODE NANOSECONDS" for each mpilite process.
cpu_times() {
    local node pid
    procs '^[a-z0-9]+ [0-9]+ . [^ ]*mpilite ' | while read -r node pid _; do
        echo "$node $(cut -d ' ' -f 1 "/proc/$pid/schedstat")"
    done
}

row_idle() {
    local seconds=20
    printf '\nCPU of the busiest node'\''s mpilite processes while 4 nodes x 2 ranks sleep, over %d s\n' "$seconds"
    hold_job cat sleep 60
    cpu_times >before
    sleep "$seconds"
    cpu_times >after
    verdict "$(awk -v seconds="$seconds" '{ used[$1] += FILENAME == "after" ? $2 : -$2 }
        END { for (node in used) if (used[node] > most) most = used[node]; print most / seconds / 1e7 }' before after)" 0.1 '% of a core'
    end_job
}
