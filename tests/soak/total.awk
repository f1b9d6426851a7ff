# Reads the log of the soak's labs. Prints what they report, and the sum of their counts.
{ sub(/^ *\| /, "") }
/^soak: seed / {
    seed = $3; jobs += $4; survivors += $6; hangs += $8; statuses += $10; lines += $13; files += $16
    next
}
/^(ok|FAIL |failed:|[0-9]+ passed|[a-z0-9]+'s log: |the test ended)/ { next }
{ print }
END {
    printf "soak: seed %s %d jobs, %d survivors, %d hangs, %d wrong statuses, %d lost lines, %d lost or mixed files\n",
        seed, jobs, survivors, hangs, statuses, lines, files
}
