# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# --fetch: bringing back what the ranks wrote in the staged directory.

LISTING='find . -mindepth 1 -printf "%p %y %m %l\n" -type f -exec cksum {} + | sort'

# expect_tree DIR PATH...: exactly these paths are in it.
expect_tree() {
    find "$1" -mindepth 1 -printf '%P\n' | LC_ALL=C sort >"$TEST_DIR/tree"
    expect_file "$TEST_DIR/tree" "${@:2}"
}

test_files_directories_modes_and_links_come_back() {
    cat >app <<TEXT
#!/bin/bash
rm app
mkdir -p empty 'a b/inner' deep/\$(printf 'd/%.0s' {1..200})
head -c 3000001 /dev/urandom >'a b/big'
touch nothing .hidden \$'new\nline\xff' \$(printf 'x%.0s' {1..255}) 'a b'/inner/{1..2000}
echo "\$MPILITE_HOST" >host
chmod 751 'a b/big' empty
chmod 400 host
ln -s 'a b/big' link
ln -s /no/such/file dangling
$LISTING
TEXT
    chmod +x app
    run mpilite --fanout 1 -host localhost,n1,n2 --stage app --fetch 'out/100%%/%h' -outfile-pattern made.%h ./app
    expect_success
    local host
    for host in localhost n1 n2; do
        has_lines 4000 . "made.$host"
        (cd "out/100%/$host" && sh -c "$LISTING") | diff -a "made.$host" -
    done
    expect_clean
}

test_only_what_has_changed_comes_back() {
    mkdir -p data/{untouched,moved}
    local name
    for name in same rewritten disguised removed untouched/file moved/file; do echo before >"data/$name"; done
    ln -s same data/link
    run mpilite -host n1 --stage data --fetch out sh -c 'echo change >data/rewritten; cd data; cat same link
        touch -r disguised time; echo change >disguised; touch -r time disguised; rm time removed; mv moved here'
    expect_success
    expect_tree out data data/disguised data/here data/here/file data/rewritten
    expect_file out/data/disguised change
}

test_hosts_merge_and_differing_files_are_all_kept() {
    mkdir out
    echo old | tee out/same out/mine >input
    run mpilite -host localhost,n1,n2 --stage input --fetch out sh -c 'mkdir sub; echo new >same
        touch sub/$MPILITE_HOST; [ $MPILITE_HOST = n2 ] && echo odd >sub/log || echo two >sub/log'
    expect_status 0
    expect_message 'different bytes to out/sub/log; each is kept as NAME.HOST'
    expect_tree out mine same sub sub/{localhost,log.localhost,log.n1,log.n2,n1,n2}
    cat out/{mine,same} out/sub/log.{localhost,n1,n2} >all
    expect_file all old new two two odd
    expect_clean
}

test_without_the_option_one_warning_counts_the_files() {
    touch input
    run mpilite -host localhost,n1 --stage input sh -c 'mkdir sub; touch a sub/b'
    expect_status 0
    expect_message 'discarding 4 new or changed files.*--fetch DIR'
    run mpilite --quiet -host n1 --stage input touch a
    expect_success
    expect_clean
}
