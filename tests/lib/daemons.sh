# shellcheck shell=bash
# The part of tests/cluster/lab that starts servers on nodes. Their files go to /run, so /tmp stays the job's.

listens() {
    [[ $(ss -Hltn "sport = :$1") ]]
}

is_closed() {
    ! listens "$1"
}

# A daemon must not pass the test's variables on to logins.
daemon() {
    local path
    path=$(command -v "$1") || die "$1 is not installed; 'make setup-all' installs it"
    shift
    (cd / && env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "$path" "$@")
}

inside_stop_sshd() {
    [[ -e /run/sshd.pid ]] || return 0
    kill "$(</run/sshd.pid)"
    await is_closed 22
    await test ! -e /run/sshd.pid
}

inside_sshd() {
    local node=$1
    shift
    inside_stop_sshd
    daemon "${SSHD:-sshd}" -f /etc/ssh/sshd_config -E "$LAB/$node/log" "$@"
    await test -s /run/sshd.pid
}

lab_stop_sshd() {
    inside "$1" stop_sshd
}

lab_sshd() {
    inside "$1" sshd "$@"
}

# Also lets dbclient log in.
convert_keys() {
    [[ ! -e $LAB/dropbear_key ]] || return 0
    dropbearconvert openssh dropbear "$LAB/host_key" "$LAB/dropbear_key"
    dropbearconvert openssh dropbear "$LAB/user_key" "$HOME/.ssh/id_dropbear"
    chown tester: "$HOME/.ssh/id_dropbear"
    # dbclient knows no wildcards.
    sed "s|\$| $(cut -d ' ' -f 1,2 "$LAB/host_key.pub")|" "$LAB/nodes" >>"$HOME/.ssh/known_hosts"
} >>"$LAB/head/log" 2>&1

inside_dropbear() {
    inside_stop_sshd
    daemon dropbear -E -s -r "$LAB/dropbear_key" -P /run/sshd.pid
    await test -s /run/sshd.pid
}

lab_dropbear() {
    convert_keys
    inside "$1" dropbear
}

inside_busybox() {
    local root=/run/root home=$TEST_DIR/home directory file
    inside_stop_sshd
    mkdir "$root"
    mount -n -t tmpfs -o mode=755 tmpfs "$root"
    mkdir -p "$root"/{bin,etc,run,old,dev,proc,sys,tmp} "$root$home/.ssh"
    for directory in dev proc sys tmp; do mount -n --rbind "/$directory" "$root/$directory"; done
    for file in $(ldd /usr/sbin/dropbear | grep -o '/[^ ]*'); do cp -L --parents "$file" "$root"; done
    cp "$(command -v busybox)" /usr/sbin/dropbear "$root/bin"
    chroot "$root" /bin/busybox --install -s /bin
    cp /etc/{hosts,group,nsswitch.conf} "$LAB/dropbear_key" "$root/etc"
    sed 's|:/bin/bash$|:/bin/sh|' /etc/passwd >"$root/etc/passwd"
    cp "$home/.ssh/authorized_keys" "$root$home/.ssh"
    chown -R tester: "$root$home"
    cd "$root" || exit
    pivot_root . old
    PATH=/bin
    hash -r
    umount -l /old
    daemon dropbear -E -s -r /etc/dropbear_key -P /run/sshd.pid
    await test -s /run/sshd.pid
}

lab_busybox() {
    convert_keys
    inside "$1" busybox
}

inside_rshd() {
    mkdir /run/pam.d
    printf '%s required pam_permit.so\n' auth account session >/run/pam.d/rsh
    mount -n --bind /run/pam.d /etc/pam.d
    # Under a name by which the check for leftovers knows it.
    ln -s "$(command -v socat)" /run/rshd-listener
    # Without `stderr` the client takes the first byte of output for an error.
    daemon setsid -f /run/rshd-listener TCP4-LISTEN:514,fork,reuseaddr EXEC:/usr/sbin/in.rshd,nofork,stderr
    await listens 514
}

lab_rshd() {
    inside "$1" rshd
}

inside_slurm() {
    mkdir /run/munge /run/slurm
    daemon munged -f --key-file "$LAB/slurm/munge.key" --pid-file /run/munge/pid --seed-file /run/munge/seed \
        --log-file /run/munge/log
    mount -n --bind "$LAB/slurm" /etc/slurm
    if [[ $1 == head ]]; then daemon slurmctld -L "$LAB/$1/log"; else daemon slurmd -L "$LAB/$1/log"; fi
}

slurm_is_idle() {
    [[ $("$0" on head sinfo -h -o %T) == idle ]]
}

lab_slurm() {
    local node
    mkdir "$LAB/slurm"
    (umask 077 && head -c 128 /dev/urandom >"$LAB/slurm/munge.key")
    # With LAB_GPUS set, any two devices pass for each node's GPUs.
    [[ ! ${LAB_GPUS-} ]] || printf 'Name=gpu File=/dev/%s\n' zero full >"$LAB/slurm/gres.conf"
    # slurmd refuses to start without it, though nothing here uses control groups.
    echo CgroupPlugin=cgroup/v1 >"$LAB/slurm/cgroup.conf"
    cat >"$LAB/slurm/slurm.conf" <<TEXT
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
SlurmctldPidFile=/run/slurm/pid
SlurmdPidFile=/run/slurm/pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
NodeName=n[1-$(tail -n +2 "$LAB/nodes" | wc -l)] CPUs=2 ${LAB_GPUS:+Gres=gpu:2}
${LAB_GPUS:+GresTypes=gpu
SelectType=select/cons_tres}
PartitionName=p Nodes=ALL Default=YES
TEXT
    for node in $(<"$LAB/nodes"); do inside "$node" slurm "$node"; done
    await slurm_is_idle
}
