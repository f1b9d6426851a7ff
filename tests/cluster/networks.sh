# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Nodes with two networks: -iface, and what --check says of each. The head has only the first.
# shellcheck source=tests/lib/hardware.sh
source "$SOURCE/tests/lib/hardware.sh"

# expect_traffic LIBRARY 'USED ON N1' 'USED ON N2' ARGUMENT...: each node sends 8 MiB, all by that interface.
expect_traffic() {
    local library=$1 node before=() k sent
    local -A used=([n1]=$2 [n2]=$3)
    local ports=('n1 eth0' 'n1 eth1' 'n2 eth0' 'n2 fast0')
    shift 3
    for k in "${!ports[@]}"; do before[k]=$(sent_kib "${ports[k]% *}" "${ports[k]#* }"); done
    run_mpi "$library" 2 -host n1,n2 "$@" "$MPI/traffic" exchange 8
    for k in "${!ports[@]}"; do
        node=${ports[k]% *}
        sent=$(($(sent_kib "$node" "${ports[k]#* }") - before[k]))
        if [[ ${ports[k]#* } == "${used[$node]}" ]]; then ((sent >= 8192)); else ((sent < 256)); fi ||
            fail "${ports[k]} sent $sent KiB"
    done
}

two_names() {
    add_network n1
    DEVICE=fast0 add_network n2
}

test_iface_steers_the_traffic() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    two_names
    expect_traffic "$1" eth1 fast0 -iface 198.19.0.0/16
    expect_traffic "$1" eth0 eth0 -iface eth0
}

test_iface_steers_mpich_over_ofi() {
    use_mpi mpich5
    two_names
    export MPIR_CVAR_CH4_NETMOD=ofi
    expect_traffic mpich5 eth1 fast0 -iface 198.19.0.0/24
    expect_traffic mpich5 eth0 eth0 -iface eth0
}

# Open MPI refuses to start with both a list to include and a list to exclude.
test_iface_beside_open_mpis_own_lists() { # each=ompi4,ompi5
    use_mpi "$1"
    two_names
    expect_traffic "$1" eth0 eth0 -iface 198.19.0.0/24 --mca btl_tcp_if_exclude lo,eth1,fast0
    expect_match "$ERR" ': -iface gives way to OMPI_MCA_btl_tcp_if_exclude=lo,eth1,fast0$'
    on head mkdir "$HOME/.openmpi"
    echo 'btl_tcp_if_exclude = lo,docker0' >"$HOME/.openmpi/mca-params.conf"
    expect_traffic "$1" eth1 fast0 -iface 198.19.0.0/24
    expect_stderr
    expect_traffic "$1" eth1 fast0 -iface 198.19.0.0/24 env
    expect_traffic "$1" eth0 eth0 -iface 198.19.0.0/24 --mca btl_tcp_if_exclude lo,eth1,fast0
    expect_match "$ERR" ': -iface gives way to OMPI_MCA_btl_tcp_if_exclude=lo,eth1,fast0$'
}

test_iface_is_set_from_each_nodes_own_interfaces() {
    local show='echo "$MPILITE_HOST $FI_TCP_IFACE $UCX_NET_DEVICES"'
    two_names
    pretend n2 /sys/class/infiniband/mlx5_0/ports/1
    run mpilite --link tcp -iface 198.19.0.0/24 -host n1,n2 sh -c "$show"
    expect_success
    expect_stdout_unordered 'n1 eth1 eth1' 'n2 fast0 fast0,mlx5_0:1'
    run mpilite -iface fd00:1ab::/64 -genv FI_TCP_IFACE mine -host n1 sh -c "$show"
    expect_stdout 'n1 mine eth0'
    expect_message 'n1: warning: -iface gives way to FI_TCP_IFACE=mine$'
    # A nested launcher does not take n1's names for the user's choice.
    run mpilite -iface eth1 -host n1 "$MPILITE" -host n2 sh -c "$show"
    expect_success
    expect_stdout 'n2  '
}

test_iface_keeps_the_adapter_that_a_settings_file_chose() { # nodes=1
    use_mpi mpich5
    pretend n1 /sys/class/infiniband/mlx5_0/ports/1
    pretend n1 /sys/class/infiniband/mlx5_1/ports/1
    echo 'UCX_NET_DEVICES = eth9,mlx5_1:1' >ucx.conf
    run mpilite -iface eth0 -host n1 "$MPI/basic" variables UCX_NET_DEVICES
    expect_success
    expect_stdout UCX_NET_DEVICES=eth0,mlx5_1:1
}

test_iface_that_is_a_second_address() {
    local node
    add_network n1 n2
    for node in n1 n2; do
        nsenter -t "$(lab init "$node")" -n ip addr add "198.19.5.${node#n}/24" dev eth1 label eth1:1
    done
    use_mpi mpich5
    run_mpi mpich5 2 -iface 198.19.5.0/24 -host n1,n2 "$MPI/traffic" exchange 1
    expect_match "$ERR" 'some MPI libraries use only the first address of eth1, which is in 198.19.0.0/24'
}

test_iface_that_a_node_lacks() {
    add_network n1
    run mpilite -iface eth1 -host n1,n2:2 sh -c '[ "$MPILITE_HOST" = n1 ] || echo ran; exec sleep 60'
    expect_status 125
    expect_stdout
    expect_message "n2.*-iface: no interface named 'eth1' .*has eth0 in 198.18.0.0/24, eth0 in fd00:1ab::/64\$"
    expect_clean
    run mpilite -iface 198.19.0.0/24 -host head,n1 sleep 60
    expect_status 125
    expect_message "head.*no interface in '198.19.0.0/24'"
    run mpilite -iface eth1 -n 2 true
    expect_status 0
    expect_message "no interface named 'eth1'"
    run mpilite --check --json -iface eth1 -host n1,n2
    expect_status 1
    expect_equal "$(jq -c '[.ok, .reaches_peers, .problem[:33]]' "$OUT")" \
        $'[true,true,null]\n[false,null,"-iface: no interface named \'eth1\'"]'
    for bad in 198.19.0.0/33 198.19.0/24 /24 198.19.0.0/ eth0/1; do
        run mpilite -iface "$bad" true
        expect_message '-iface needs .* a subnet'
    done
}

test_check_names_a_network_that_passes_nothing() { # nodes=3
    local node
    add_network n1 n2 n3
    # As docker0 has: one address on every node, which is no network between them.
    for node in n1 n2 n3; do
        printf '%s\n' 'link add docker0 up type bridge' 'addr add 198.19.9.1/24 dev docker0' |
            nsenter -t "$(lab init "$node")" -n ip -batch -
    done
    run mpilite --check -host 'n[1-3]'
    expect_status 0
    expect_match "$ERR" 'docker0 has the address 198.19.9.1 on another node too, .* give -iface 198.18.0.0/24$'
    unplug_second n3
    run mpilite --check --json -host 'n[1-3]'
    expect_status 1
    local cure='so MPI may hang; look at its cable and firewall, or give -iface 198.18.0.0/24'
    expect_equal "$(jq -r '"\(.ok) \(.reaches_peers) \(.problem)"' "$OUT")" "$(
        printf "false true eth1 (198.19.0.0/24) is up but passes nothing to %s, $cure\n" n3 n3 'n[1-2]'
    )"
    run mpilite --check -iface 198.18.0.0/24 -host 'n[1-3]'
    expect_success
    use_mpi ompi5
    run mpilite -iface 198.18.0.0/24 -host 'n[1-3]' "$MPI/basic" allreduce
    expect_success
    expect_allreduce 1 1 1
}
