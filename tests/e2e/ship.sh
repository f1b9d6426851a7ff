# shellcheck shell=bash disable=SC2016 # $ORIGIN is for the loader, and other variables for the ranks' shells
# --ship. These nodes see the head's files, so the tests look at what a rank has mapped. cluster/ship.sh has
# nodes that lack them.
# shellcheck source=tests/lib/ship.sh
source "$SOURCE/tests/lib/ship.sh"

test_program_loads_only_copies() { # each=runpath,rpath,origin,variable,musl
    local variable=()
    [[ $1 != musl ]] || export CC=musl-gcc
    make_library lib/libanswer.so 42
    case $1 in
    runpath | musl) make_app -Wl,--enable-new-dtags ;;
    rpath) make_app -Wl,--disable-new-dtags ;;
    origin) make_program app -Llib -lanswer -Wl,-rpath,'$ORIGIN/lib' ;;
    variable) make_program app -Llib -lanswer && variable=(LD_LIBRARY_PATH=lib) ;;
    esac
    run mpilite --ship -host localhost,n1 "${variable[@]}" ./app files
    expect_success
    expect_equal "$(grep -cx 42 "$OUT")" 2
    expect_only_copies
}

test_library_with_an_rpath_of_its_own() {
    mkdir inner
    echo 'int inner(void) { return 7; }' | cc -shared -fPIC -xc - -o inner/libinner.so.1.2 -Wl,-soname,libinner.so.1
    ln -s "$PWD/inner/libinner.so.1.2" inner/libinner.so.1
    make_library lib/libanswer.so 'inner()' -Linner -l:libinner.so.1 -Wl,--disable-new-dtags,-rpath,"$PWD/inner"
    make_program app -Llib -lanswer -Wl,-rpath,"$PWD/lib"
    run mpilite --ship -host n1 ./app files
    expect_success
    expect_match "$OUT" '^7$' 'libinner.so.1.2$'
    expect_only_copies
}

# Each directory holds a libanswer.so, and app's first library lies beside the wrong one.
test_libraries_of_one_name_are_told_apart() {
    make_library a/libanswer.so 1
    make_library b/libanswer.so 2
    make_library a/libfirst.so 0 -Danswer=first
    make_program one -La -lanswer -Wl,-rpath,"$PWD/a"
    make_program two -La -Wl,--no-as-needed -lfirst -lanswer -Wl,-rpath,"$PWD/b:$PWD/a"
    run mpilite --ship -l -host n1 -n 1 ./one : -n 1 ./two
    expect_success
    expect_stdout_unordered '[0] 1' '[1] 2'

    # Now a/ must also come before b/, for the sake of libdeep.so.
    make_library a/libdeep.so 0 -Danswer=deep
    make_library b/libdeep.so 0 -Danswer=deep
    make_library a/libfirst.so 0 -Danswer=first -La -Wl,--no-as-needed -ldeep -Wl,-rpath,"$PWD/a"
    : >"$LOGINS"
    expect_refusal 126 'two: on a node, /.*/lib.* would be loaded in place of /' --ship-also "$PWD/b" ./one : ./two
}

test_programs_of_one_name() {
    make_program x/app -Danswer=getpagesize
    make_program y/app -Danswer=getdtablesize
    run mpilite --ship -l -host n1 -n 1 x/app : -n 1 y/app : -n 1 x/app
    expect_success
    expect_stdout_unordered "[0] $(getconf PAGESIZE)" "[1] $(ulimit -n)" "[2] $(getconf PAGESIZE)"
}

test_each_way_to_name_a_program() {
    make_app
    mkdir -p 'odd dir' tree/sub
    cp app 'odd dir/-a b' && cp app tree/sub/inside && cp app other
    run mpilite --ship --stage tree -host n1 -n 1 ./app files : -n 1 "$PWD/other" files : -n 1 app files : \
        -n 1 -wdir tree/sub ./inside files : -n 1 -wdir "$PWD/tree" sub/inside files : -n 1 tree/sub/inside files : \
        -n 1 PATH="$PWD/tree/sub" inside files : -n 1 -path 'odd dir' -- '-a b' files
    expect_success
    expect_equal "$(grep -cx 42 "$OUT")" 8
    expect_only_copies
}

test_job_inside_a_rank_sends_the_users_own_paths_to_other_nodes() {
    mkdir data
    touch data/table
    run env TABLES="$PWD/data" mpilite --ship --ship-also data -host n1 \
        sh -c 'exec "$0" -l -host localhost,n2 printenv TABLES' "$MPILITE"
    expect_success
    expect_match "$OUT" "^.0. /.*-stage/root$PWD/data\$" "^.1. $PWD/data\$"
    run env TABLES="$PWD/data" mpilite --ship --ship-also data -host n1 \
        sh -c 'exec "$0" -env TABLES "$1" printenv TABLES' "$MPILITE" "$PWD/data"
    expect_success
    expect_stdout "$PWD/data"
}

test_script_and_static_program() {
    printf '#!/bin/sh\necho "$0"; grep -c /root/ /proc/self/maps; true\n' | install -m 755 /dev/stdin script
    make_program static -static -Danswer=getpagesize
    run mpilite --ship -host n1 "$PWD/script"
    expect_success
    expect_match "$OUT" "-stage/root$PWD/script\$" '^0$'
    run mpilite --ship -host n1 ./static files
    expect_success
    expect_match "$OUT" '-stage/work/static$'
    expect_no_match "$OUT" '\.so'
}

test_children_of_a_rank_get_nothing_shipped() {
    make_app
    make_library preload/libfirst.so 1
    run mpilite --ship -host n1 LD_PRELOAD="$PWD/preload/libfirst.so" ./app system 'cat /proc/$$/maps; env'
    expect_success
    expect_match "$OUT" '^1$' '/libc\.so' '^MPILITE_SHIP_ROOT=/.*/root$'
    expect_no_match "$OUT" '/root/|^LD_|libfirst|mpilite-ship'
}

test_ship_also() {
    make_app
    make_library deep/libinner.so 5 -Danswer=inner
    make_library plugins/sub/libplugin.so 'inner()' -Ldeep -linner -Wl,-rpath,"$PWD/deep"
    echo text >plugins/notes
    ln -s .. plugins/sub/cycle
    run mpilite --ship -host n1 ./app open libplugin.so
    expect_status 1
    run mpilite --ship --ship-also "$PWD/plugins/sub/libplugin.so" -host n1 ./app open libplugin.so
    expect_success
    expect_stdout 42 5
    run mpilite --ship --ship-also plugins -host n1 ./app open plugins/sub/libplugin.so
    expect_success
    expect_stdout 42 5
    make_library other/libplugin.so 6
    run mpilite --ship --ship-also ./plugins/sub/libplugin.so --ship-also other/libplugin.so --ship-also other \
        -host n1 -n 1 ./app open plugins/sub/libplugin.so : -n 1 ./app open other/libplugin.so
    expect_success
    expect_stdout_unordered 42 42 5 6
    run mpilite --ship --ship-also "$PWD/plugins" -host n1 ./app system "cat \$MPILITE_SHIP_ROOT$PWD/plugins/notes"
    expect_success
    expect_stdout 42 text
}

# expect_refusal STATUS REGEX ARGUMENT...: one message, and not even a login.
expect_refusal() {
    run mpilite --ship -host n1,n2 "${@:3}"
    expect_status "$1"
    expect_message "$2"
    [[ ! -s $LOGINS ]] || fail "it logged in"
}

test_what_cannot_be_shipped_is_refused_at_once() {
    make_app
    make_program lost -Llib -lanswer
    make_program by_path -xnone "$PWD/lib/libanswer.so"
    make_program no_loader -Llib -lanswer -Wl,--dynamic-linker,/no/such/ld.so
    make_library needy.so 1 -Llib -Wl,--no-as-needed -l:libanswer.so
    make_library a:b/libanswer.so 1
    make_program a:b/app -Llib -lanswer -Wl,-rpath,'$ORIGIN'
    echo text >plain
    mkdir empty
    mkfifo fifo
    expect_refusal 127 'cannot run \./absent on this host: No such file' ./absent
    expect_refusal 126 'cannot run \./plain on this host: Permission denied' ./plain
    expect_refusal 127 'cannot find libanswer.so, which \./lost needs; .*LD_LIBRARY_PATH' ./app : ./lost
    expect_refusal 127 'cannot find libanswer.so, which .*needy.so needs' --ship-also needy.so true
    expect_refusal 127 'cannot find libnone.so, which LD_PRELOAD names' LD_PRELOAD=libnone.so ./app
    expect_refusal 127 'by_path needs /.*/libanswer.so by that very path' ./by_path
    expect_refusal 127 'its loader /no/such/ld.so is not on this host; .*--sysroot' ./no_loader
    expect_refusal 127 'its loader /.* is not in /.*/empty' --sysroot empty ./app
    expect_refusal 126 "cannot be told of the directory '.*/a:b'" a:b/app
    expect_refusal 2 '--sysroot: cannot use plain: Not a directory' --sysroot plain ./app
    expect_refusal 2 '--ship-also: cannot copy absent: No such file' --ship-also absent ./app
    expect_refusal 2 '--ship-also: cannot copy fifo: it is not a file' --ship-also fifo ./app
}

test_program_for_another_cpu_starts_no_rank() {
    make_program foreign -static -Danswer=getpagesize
    # Its header now says s390x.
    printf '\26\0' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    run mpilite --ship --on-failure restart -host n1 touch "$PWD/started" : -host n2,n3 -n 4 ./foreign
    expect_status 126
    expect_message "^mpilite: n\\[2-3\\]: ./foreign is built for s390x, but the CPU is $(uname -m); .*--sysroot"
    [[ ! -e started ]] || fail "a rank started"
    run mpilite --check --ship -host n1 ./foreign
    expect_status 1
    expect_match "$OUT" '^n1 .*foreign is built for s390x'
}

# The links in it are absolute, and would lead to nothing on this host.
test_sysroot() {
    local loader
    export CC=musl-gcc
    make_library tree/store/libanswer.so 9
    make_library lib/libanswer.so 42
    make_program app -Llib -lanswer
    loader=$(readelf -l app | sed -n 's/.*interpreter: \(.*\)]/\1/p')
    mkdir -p tree/usr/lib
    ln -s /usr/lib tree/lib
    cp "$loader" tree/store/libc.so
    ln -s /store/libc.so "tree/usr$loader"
    ln -s /store/libanswer.so tree/usr/lib/libanswer.so
    # The second program's loader is not in the sysroot, so it gets this host's libraries.
    run mpilite --ship --sysroot tree -host n1 -n 1 ./app files : -n 1 echo native
    expect_success
    expect_match "$OUT" '^9$' '/tree/store/libc.so$' '^native$'
    expect_only_copies
}

test_ps_names_the_program_and_not_its_loader() {
    make_app -Wl,--disable-new-dtags
    cp app other
    start mpilite --ship --name job -host n1 -n 1 ./app wait --flag : -n 1 "$PWD/other" wait
    wait_for 20 has_lines 2 '^42$' "$JOB_OUT"
    run mpilite --ps job --json
    expect_equal "$(jq -r .command "$OUT")" "./app wait --flag"$'\n'"$PWD/other wait"
    expect_equal "$(<"/proc/$(jq .pid "$OUT" | head -n 1)/comm")" app
    kill -TERM "$PID"
    finish
    expect_status 143
}

test_restart_ships_again() {
    make_app
    run mpilite --ship --on-failure restart -host n1 ./app system 'test $MPILITE_RESTART = 1'
    expect_status 0
    expect_stdout 42 42
}

test_dry_run_lists_the_files() {
    make_app
    run mpilite --ship --dry-run -v -host n1 ./app
    expect_status 0
    expect_match "$ERR" "--ship: $PWD/lib/libanswer.so\$" '--ship: [0-9]+ files, [0-9.]+ MiB$'
}

test_tree_with_a_file_that_lacks_a_library() {
    make_app
    make_library gone/libinner.so 5 -Danswer=inner
    make_library plugins/libbroken.so 'inner()' -Lgone -linner
    make_library plugins/libgood.so 6
    run mpilite --ship --ship-also plugins -host n1 ./app open plugins/libgood.so
    expect_status 0
    expect_stdout 42 6
    expect_message 'warning: --ship: cannot find libinner.so, which .*/libbroken.so needs'
}

test_variables_name_the_copies() {
    mkdir -p project/etc other
    run mpilite --ship --ship-also "$PWD/project" -host n1 A="$PWD/project" B="$PWD/other::$PWD/project/etc" \
        LD_LIBRARY_PATH="$PWD/project" sh -c 'echo "$A $B $LD_LIBRARY_PATH" | sed "s|$MPILITE_SHIP_ROOT|ROOT|g"'
    expect_success
    expect_stdout "ROOT$PWD/project $PWD/other::ROOT$PWD/project/etc $PWD/project"
}

test_python_that_does_not_start() {
    printf '#!/bin/sh\n[ -z "$HANG" ] || exec sleep 600\necho broken >&2\n' | install /dev/stdin python3
    expect_refusal 126 '--ship: ./python3 does not start on this host: broken$' ./python3
    HANG=1 expect_refusal 126 'python3 has not started after 0.5 s' --start-timeout 0.5 ./python3
    expect_clean
}
