# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# The words that each kind of remote shell gets, and hosts from schedulers.

# fake NAME...: remote shells on PATH that write their words to the file `words`, and run the command here.
fake() {
    local name
    mkdir -p bin
    for name; do
        printf '#!/bin/sh\necho "${0##*/} $*" >>"%s/words"; exec /bin/sh\n' "$PWD" >"bin/$name"
        chmod +x "bin/$name"
    done
    PATH=$PWD/bin:$PATH
    unset MPILITE_RSH
}

# expect_words WORDS OPTION...
expect_words() {
    : >words
    run mpilite "${@:2}" echo ran
    expect_success
    expect_stdout ran
    expect_file words "$1"
}

test_openssh() {
    fake ssh
    expect_words 'ssh -T -oForwardX11=no -oExitOnForwardFailure=no -o BatchMode=yes -- n1 /bin/sh' -host n1
    expect_words 'ssh -T -oForwardX11=no -oExitOnForwardFailure=no -o BatchMode=yes -l joe -p 2222 -- fd00::5 /bin/sh' -host 'joe@[fd00::5] port=2222'
    MPILITE_RSH='ssh -o BatchMode=no -o ControlPath=/x/%h' \
        expect_words 'ssh -o BatchMode=no -o ControlPath=/x/%h -T -oForwardX11=no -oExitOnForwardFailure=no -o BatchMode=yes -- n1 /bin/sh' -host n1
}

test_other_programs() {
    fake rsh dbclient ssh-site
    expect_words 'rsh n1 /bin/sh' -rsh -host n1
    expect_words 'rsh -l joe -p 514 n1 /bin/sh' -launcher rsh -host 'joe@n1 port=514'
    expect_words 'dbclient -T -l joe -p 22 n1 /bin/sh' -launcher-exec dbclient -host 'joe@n1 port=22'
    expect_words 'ssh-site n1 /bin/sh' --mca plm_rsh_agent 'missing : ssh-site' -host n1
}

test_links_are_resolved() {
    fake ssh dropbearmulti
    ln -s ssh bin/rsh
    expect_words 'rsh -T -oForwardX11=no -oExitOnForwardFailure=no -o BatchMode=yes -- n1 /bin/sh' -rsh -host n1
    ln -sf dropbearmulti bin/ssh
    expect_words 'ssh -T n1 /bin/sh' -host n1
}

test_host_goes_where_the_pattern_says() {
    fake docker kubectl
    MPILITE_RSH='docker exec -i' expect_words 'docker exec -i n1 /bin/sh' -host n1
    MPILITE_RSH='kubectl exec -i %h --' expect_words 'kubectl exec -i n1 -- /bin/sh' -host n1
    MPILITE_RSH='docker --url=%h/x/%h' expect_words 'docker --url=n1/x/n1 /bin/sh' -host n1
}

test_login_that_prints_without_end() {
    on_login n1 'exec yes'
    run mpilite -host n1 true
    expect_status 125
    expect_message 'n1: .*the login printed more than 1 MiB'
}

test_fork_needs_no_remote_shell() {
    run mpilite -launcher fork -host a,b sh -c 'echo "$MPILITE_HOST $MPILITE_NODE"'
    expect_success
    expect_stdout_unordered 'a 0' 'b 1'
    expect_file "$LOGINS"
}

test_hosts_from_a_scheduler() { # each=pbs,lsf,sge
    case $1 in
    pbs) printf '%s\n' n1 n1 n2 >hosts && export PBS_NODEFILE=$PWD/hosts ;;
    lsf) export LSB_MCPU_HOSTS='n1 2 n2 1 ' ;;
    sge) printf '%s\n' 'n1 2 all.q@n1 UNDEFINED' 'n2 1 all.q@n2 UNDEFINED' >hosts && export PE_HOSTFILE=$PWD/hosts ;;
    esac
    PBS_JOBID=7 PBS_TASKNUM=1 CUDA_VISIBLE_DEVICES=3 \
        run mpilite sh -c 'echo $MPILITE_RANK $STANDIN_HOST $PBS_JOBID $PBS_TASKNUM $CUDA_VISIBLE_DEVICES'
    expect_success
    expect_stdout_unordered '0 n1 7' '1 n1 7' '2 n2 7'
}

# The child takes longer to free its memory than mpilite takes to exit. Python looks sooner than bash could.
test_dying_child_of_a_remote_shell_is_gone_when_mpilite_returns() {
    install -m 755 /dev/stdin wrapper <<'TEXT'
#!/bin/sh
python3 -c '
import mmap, os, signal
memory = mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
memory[::4096] = bytes(len(memory) >> 12)
print(os.getpid(), file=open("child", "w"), flush=True)
signal.pause()' >/dev/null 2>&1 &
until [ -s child ]; do sleep 0.05; done
/bin/sh
kill -KILL $!
TEXT
    run python3 -c '
import subprocess
subprocess.run(["mpilite", "-launcher-exec", "./wrapper", "-host", "n1", "true"], check=True)
child = int(open("child").read())
try:
    print(open(f"/proc/{child}/stat").read().split()[2])
except (FileNotFoundError, ProcessLookupError):
    print("gone")'
    expect_success
    expect_match "$OUT" '^(gone|Z|X)$'
}
