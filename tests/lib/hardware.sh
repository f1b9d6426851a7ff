# shellcheck shell=bash
# More hardware for a lab's nodes: a second network, and devices that are only pretended.

# add_network NODE...: nK gets 198.19.0.K/24 on eth1, or on $DEVICE, plugged into a switch of its own.
add_network() {
    local node init device=${DEVICE:-eth1}
    ip link show br1 &>/dev/null || ip link add br1 up type bridge mcast_snooping 0
    for node; do
        init=$(lab init "$node")
        ip link add "$node-b" up master br1 type veth peer name "$device" netns "$init"
        printf '%s\n' "link set $device addrgenmode none" "addr add 198.19.0.${node#n}/24 dev $device" \
            "link set $device up" | nsenter -t "$init" -n ip -batch -
    done
}

# unplug_second NODE: its second interface stays up, and passes nothing.
unplug_second() {
    ip link set dev "$1-b" nomaster
}

# sent_kib NODE INTERFACE
sent_kib() {
    awk -v name="$2:" '$1 == name { print int($10 / 1024) }' "/proc/$(lab init "$1")/net/dev"
}

# pretend NODE PATH: makes a directory in /dev, /sys/class or /sys/module, which only that node sees.
pretend() {
    # shellcheck disable=SC2016 # for the node's shell
    AS=root on "$1" bash -ec '
        top=$(grep -Eo "^/(dev|sys/class|sys/module)" <<<"$0") copy=/run/copy${top//\//-}
        if [[ ! -d $copy ]]; then
            mkdir "$copy"
            mount -n -t tmpfs -o mode=755 tmpfs "$copy"
            # Only directories, links and device files are copied: to read a file in /sys can change the machine.
            [[ $top == /sys/module ]] ||
                (cd "$top" && find . -xdev ! -type f -print0 | tar -c --null --no-recursion -T - | tar -xC "$copy")
            [[ $top != /dev ]] || for part in pts shm; do mount -n --rbind "/dev/$part" "$copy/$part"; done
            mount -n --rbind "$copy" "$top"
        fi
        mkdir -p "$0"' "$2"
}
