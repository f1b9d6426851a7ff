# shellcheck shell=bash
# A cluster test runs as root outside its lab, from where it sees and can signal every node's processes.
# `run`, `start` and these go inside, as the ordinary user or as $AS. Faults come from `lab`.

# on NODE COMMAND...
on() {
    lab on "$@" {LOG}>&-
}

# For pipelines.
mpilite() {
    on "${NODE:-head}" "$MPILITE" "$@"
}

# inner_pid PID: the number by which its own node knows it.
inner_pid() {
    awk '$1 == "NSpid:" { print $NF }' "/proc/$1/status"
}
