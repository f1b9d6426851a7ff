# shellcheck shell=bash
# What each launcher makes of the faults that mpilite exists for.

ranks_running() {
    procs '^n[0-9]+ [0-9]+ [^T] sleep 300$' | wc -l
}

# begin NAME: starts 8 ranks on 4 nodes that ignore SIGTERM and each start a daemon. Sets LAUNCHER to its pid.
begin() {
    local WORDS _
    launcher "$1" 4 2
    rm -f pid
    lab -p "$PWD/pid" on head "${WORDS[@]}" "$PWD/stubborn" </dev/null &>/dev/null &
    for _ in {1..100}; do
        (($(ranks_running) < 16)) || break
        sleep 0.1
    done
    LAUNCHER=$(<pid)
}

after_signal() {
    begin "$1"
    kill "-$2" "$LAUNCHER"
    sleep "$3"
    echo "$(ranks_running) of 16"
    settle
}

after_power_off() {
    local began
    begin "$1"
    lab poweroff n2
    began=$SECONDS
    while [[ $(state_of "$LAUNCHER") != gone ]] && ((SECONDS - began < 30)); do sleep 0.2; done
    if ((SECONDS - began < 30)); then echo "ends in $((SECONDS - began)) s"; else echo 'hangs'; fi
    settle
    lab boot n2
}

row_faults() {
    local name
    printf '%s\n' '#!/bin/sh' "trap '' TERM" 'setsid sleep 300 &' 'exec sleep 300' >stubborn
    chmod +x stubborn
    printf '\nProcesses still running 5 s after a signal to the launcher (1 s for STOP), and 30 s of a power-off\n'
    printf '  %-8s %-10s %-10s %-10s %s\n' '' TERM KILL STOP power-off
    for name in mpilite mpich5 intel ompi5; do
        printf '  %-8s %-10s %-10s %-10s %s\n' "$name" "$(after_signal "$name" TERM 5)" \
            "$(after_signal "$name" KILL 5)" "$(after_signal "$name" STOP 1)" "$(after_power_off "$name")"
    done
}
