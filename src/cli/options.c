#include "cli/options.h"

#include <string.h>

#include "plan/suggest.h"

#define AT(member) .field = offsetof(struct request, member)
#define SETTING(member) AT(plan.settings.member)
#define COMMON .traits = OPTION_COMMON
#define CONTROL .traits = OPTION_CONTROL
#define COMMON_CONTROL .traits = (OPTION_COMMON | OPTION_CONTROL)
#define CHOSE_ALL_OF_SHELL (CHOSE_SHELL_KIND | CHOSE_SHELL | CHOSE_RSH_STYLE)

/* Options of the form -gNAME are job-wide; -NAME is for the program that it stands before. */
const struct option options[] = {
    /* How many ranks, and where. */
    {"-np -n -c", "N", "start N ranks (default: one for each slot)", take_number, AT(segment.count),
     .least = 1, .most = MAX_RANKS, COMMON},
    {"-hostfile -f -machinefile -file", "FILE", "read hosts from FILE: HOST or HOST:SLOTS on each line",
     take_text, AT(hostfile), COMMON},
    {"-host -H", "HOSTS", "run on these hosts, such as a:4,b:4 or n[01-08]", take_hosts, AT(segment.hosts),
     COMMON},
    {"-hosts -hostlist -machines -machinelist -hosts-group", "HOSTS", "hosts for every program", take_hosts,
     AT(job.hosts)},
    {"-machine", "FILE", "a hostfile if there is one of that name, else a host list", take_machine,
     AT(job.hosts)},
    {"-default-hostfile", "FILE", "hostfile for when nothing else names hosts", take_text,
     AT(default_hostfile)},
    {"-ppn -perhost -grr -npernode -N", "N", "give each host N ranks in turn", take_number, AT(per_node),
     CHOSE_PER_NODE, 1, MAX_SLOTS, COMMON},
    {"-pernode -rr", "", "give each host one rank in turn", take_constant, AT(per_node), CHOSE_PER_NODE, 1},
    {"-nolocal -skip-launch-node", "", "run no rank on this host", take_flag, AT(no_local)},
    {"--nooversubscribe", "", "refuse more ranks than slots", take_flag, AT(no_oversubscribe)},
    {"--map-by", "slot|node", "order in which hosts get ranks", .action = take_mapping},
    {"-byslot -bycore", "", "fill each host's slots before the next", take_constant, AT(by_node), .least = 0},
    {"-bynode", "", "deal the ranks out to the hosts", take_constant, AT(by_node), .least = 1},
    {"--bind-to -binding", "none|hwthread|core|socket|numa",
     "bind each rank to a core, socket, numa or hwthread", take_binding, .chooses = CHOSE_BINDING, COMMON},
    {"-bind-to-core", "", "bind each rank to a core", take_constant, SETTING(bind), CHOSE_BINDING, BIND_CORE},
    {"-bind-to-socket", "", "bind each rank to a socket", take_constant, SETTING(bind), CHOSE_BINDING,
     BIND_SOCKET},
    {"--cpus-per-proc --cpus-per-rank", "N", "bind each rank to N cores", .action = take_cpus},
    {"--report-bindings", "", "show each rank's CPUs", take_flag, SETTING(report_bindings)},
    {"-usize", "N", "set MPI_UNIVERSE_SIZE", take_number, SETTING(universe), .least = 1, .most = MAX_RANKS},
    {"-soft", "LIST", "accepted beside a count", take_text, AT(segment.soft)},

    /* What runs. */
    {"-wdir -wd", "DIR", "run in DIR (default: the current directory)", take_text, AT(segment.directory),
     COMMON},
    {"-gwdir", "DIR", "directory for every program", take_text, AT(job.directory)},
    {"-path", "DIR", "seek the program here before PATH", take_text, AT(segment.path)},
    {"-gpath", "DIR", "seek every program here before PATH", take_text, AT(job.path)},
    {"-genv", "NAME=VALUE", "set a variable (most are passed on without it)", take_variable, AT(job.env),
     .traits = OPTION_COMMON | OPTION_PAIR},
    {"-env", "NAME=VALUE", "set a variable for this program", take_variable, AT(segment.env),
     .traits = OPTION_PAIR},
    {"-x", "NAME[=VALUE]", "pass on or set a variable", .action = take_export},
    {"-genvall", "", "pass on the environment", take_forward, AT(job), .least = FORWARD_ALL},
    {"-genvnone", "", "pass on no variables", take_forward, AT(job), .least = FORWARD_NONE},
    {"-genvlist", "NAMES", "pass on only these variables", take_forward, AT(job), .least = FORWARD_ONLY},
    {"-genvexcl", "NAMES", "pass on all variables but these", take_forward, AT(job), .least = FORWARD_EXCEPT},
    {"-envall", "", "-genvall for this program", take_forward, AT(segment), .least = FORWARD_ALL},
    {"-envnone", "", "-genvnone for this program", take_forward, AT(segment), .least = FORWARD_NONE},
    {"-envlist", "NAMES", "-genvlist for this program", take_forward, AT(segment), .least = FORWARD_ONLY},
    {"-envexcl", "NAMES", "-genvexcl for this program", take_forward, AT(segment), .least = FORWARD_EXCEPT},
    {"--mca -gmca -omca -gomca --prtemca --pmixmca", "KEY VALUE", "set a parameter of Open MPI",
     .action = take_mca},
    {"-configfile --app", "FILE", "read the programs from FILE, one on each line", take_config_file,
     AT(config_file)},
    {"-config", "FILE", "read lines such as -n 2 : prog from FILE", take_config_file, AT(config_file),
     .least = true},
    {"--stage", "PATH", "copy a file or directory to every node, and run there", take_path, AT(plan.stage),
     COMMON},
    {"--ship", "", "send the programs with all their libraries", take_flag, SETTING(ship), COMMON},
    {"--ship-also", "PATH", "ship a library or directory that a program opens with dlopen", take_path,
     AT(plan.ship_also)},
    {"--sysroot", "DIR", "ship the libraries from a cross compiler's tree", take_text, AT(plan.sysroot)},
    {"--cache-size", "SIZE", "most that a node keeps of shipped files (2G; 0 for none)", take_size,
     SETTING(cache_size), .chooses = CHOSE_CACHE_SIZE},
    {"--fetch", "DIR", "bring the ranks' files back to DIR; %h is the host", take_fetch, AT(plan.fetch),
     COMMON},
    {"--no-fast-start", "", "let the MPI library probe for hardware that is absent", take_flag,
     SETTING(no_fast_start)},

    /* Input and output. */
    {"-l -prepend-rank", "", "put [RANK] before each line", take_label, COMMON},
    {"-prepend-pattern", "PATTERN", "put PATTERN before each line", .action = take_label},
    {"--tag-output", "", "put job, rank and stream before each line", take_label, .least = true},
    {"--timestamp-output", "", "put time and stream before each line", take_constant, AT(stamp),
     .least = STAMP_TAGGED},
    {"-prepend-timestamp", "", "put the time before each line", take_constant, AT(stamp),
     .least = STAMP_PLAIN},
    {"--merge-stderr-to-stdout", "", "send stderr where stdout goes", take_flag, AT(plan.output.merge)},
    {"--output", "tag|timestamp|merge", "dress or redirect the output", .action = take_output},
    {"-outfile-pattern -outfile", "FILE", "write stdout to files; %r is the rank, %h the host",
     take_file_pattern, AT(plan.output.file[0]), COMMON},
    {"-errfile-pattern -errfile", "FILE", "write stderr to files", take_file_pattern,
     AT(plan.output.file[1])},
    {"--output-filename --output-directory", "DIR", "copy each rank's output to files under DIR",
     .action = take_output_directory},
    {"--stdin -s", "RANKS", "who reads stdin: 0 (default), 2-4,6, all or none", take_readers,
     .chooses = CHOSE_READERS, COMMON},
    {"--tty", "", "give rank 0 a terminal, as for gdb", take_flag, SETTING(tty), COMMON},
    {"--pty", "", "make each rank's stdout a terminal, so that lines show at once", take_constant,
     SETTING(pty), .least = PTY_ALWAYS},
    {"--no-pty -npty", "", "make each rank's stdout a pipe, which is faster", take_constant, SETTING(pty),
     .least = PTY_NEVER},

    /* Reaching the nodes. */
    {"-rsh", "", "log in with rsh; MPILITE_RSH names any other shell", take_constant, AT(launcher),
     CHOSE_ALL_OF_SHELL, LAUNCHER_RSH, COMMON},
    {"-ssh", "", "log in with ssh", take_constant, AT(launcher), CHOSE_ALL_OF_SHELL, LAUNCHER_SSH},
    {"-launcher -bootstrap", "ssh|rsh|fork|slurm", "how to start on other hosts", take_launcher, AT(launcher),
     CHOSE_SHELL_KIND},
    {"-launcher-exec -bootstrap-exec", "PROGRAM", "the remote shell and its flags", take_text, AT(shell),
     CHOSE_SHELL},
    {"--link", "auto|ssh|tcp", "what carries output and the rendezvous", take_choice, SETTING(link)},
    {"-iface", "NAME|SUBNET", "network for MPI's traffic and for links", take_interface, SETTING(interface),
     CHOSE_INTERFACE},
    {"-localhost", "NAME", "name under which the nodes reach this host", take_text, AT(plan.head_name)},
    {"-disable-hostname-propagation", "", "do not tell MPICH the listed host names", take_flag,
     AT(hide_host_names)},
    {"--fanout", "N", "most nodes that one node starts", take_number, SETTING(fanout), .least = 1,
     .most = MAX_HOSTS},
    {"--keep-warm", "SECONDS", "keep the ssh connections open for the next job", take_keep_warm,
     AT(plan.keep_warm), COMMON},

    /* Time and failure. */
    {"--timeout", "TIME", "end the job after TIME, such as 90, 1.5h or 2d", take_timeout,
     .chooses = CHOSE_TIMEOUT, COMMON},
    {"--grace", "TIME", "time between a signal and KILL (3 s)", take_time, SETTING(grace), COMMON},
    {"--node-timeout", "TIME", "silence after which a node is lost (15 s)", take_time, SETTING(node_timeout),
     .least = 1, COMMON},
    {"--start-timeout", "TIME", "time that a node has to start (30 s)", take_time, SETTING(start_timeout),
     .least = 1},
    {"--on-failure", "abort|continue|restart", "abort (default), continue or restart", take_choice,
     SETTING(on_failure), COMMON},
    {"--restarts", "N", "most restarts (3)", take_number, AT(plan.restarts), CHOSE_RESTARTS, 0, 1000000},
    {"-disable-auto-cleanup --enable-recovery", "", "let the other ranks go on after a failure",
     take_constant, SETTING(on_failure), .least = FAILURE_CONTINUE},
    {"--with-ft", "ulfm|mpi", "let the other ranks go on after a failure", take_fault_tolerance,
     SETTING(on_failure)},
    {"--keep-orphans", "", "let the ranks' daemons outlive a normal end", take_flag, SETTING(keep_orphans)},

    /* Watching and controlling. */
    {"--name", "NAME", "name the job, for use as JOB below", take_name, AT(plan.name), COMMON},
    {"--events", "FILE", "log what happens as JSON lines", take_text, AT(plan.events)},
    {"--report-pid", "FILE", "write the launcher's pid; - is stdout, + is stderr", take_text,
     AT(plan.report_pid)},
    {"-print-all-exitcodes", "", "show every rank's exit status", take_flag, AT(plan.show_exit_codes)},
    {"--display-map --display-allocation -print-rank-map", "", "show where ranks go, then run", take_flag,
     AT(plan.show_map)},
    {"--dry-run -show --do-not-launch", "", "show where ranks would go, and start nothing", take_flag,
     AT(plan.dry_run), COMMON},
    {"--check", "", "test the hosts: login, network, program", take_command, .least = COMMAND_CHECK, COMMON},
    {"--clean", "", "remove what dead jobs left on the hosts", take_command, .least = COMMAND_CLEAN, COMMON},
    {"--cache", "", "with --clean: empty the nodes' caches too", take_flag, AT(plan.clean_cache)},
    {"--jobs", "", "list my jobs", take_command, .least = COMMAND_JOBS, COMMON_CONTROL},
    {"--ps", "JOB", "list a job's processes on every node", take_command, .least = COMMAND_PS,
     COMMON_CONTROL},
    {"--stacks", "JOB", "show what each rank is doing", take_command, .least = COMMAND_STACKS,
     COMMON_CONTROL},
    {"--suspend", "JOB", "stop every process of a job", take_command, .least = COMMAND_SUSPEND,
     COMMON_CONTROL},
    {"--resume", "JOB", "let a suspended job go on", take_command, .least = COMMAND_RESUME, COMMON_CONTROL},
    {"--signal", "SIG JOB", "send a signal to every rank", take_signal, .least = COMMAND_SIGNAL,
     COMMON_CONTROL},
    {"--kill", "JOB", "end a job, and wait until it is gone", take_command, .least = COMMAND_KILL,
     COMMON_CONTROL},
    {"--json", "", "answer in JSON, one object on each line", take_flag, AT(plan.json), COMMON_CONTROL},
    {"-v --verbose", "", "tell each step", take_flag, SETTING(verbose), COMMON_CONTROL},
    {"-q --quiet", "", "show no warnings", take_flag, SETTING(quiet), CONTROL},
    {"--help -h", "", "show the common options", take_help, CONTROL},
    {"--version -V", "", "show the version", take_version, COMMON_CONTROL},
    {"-info", "", "show the version and the limits", take_version, .least = true, CONTROL},
    {"--completion", "bash|zsh|fish", "print a completion script", take_completion, CONTROL},

    /* Other launchers' options that are harmless without an effect, */
    {"--oversubscribe --allow-run-as-root --use-hwthread-cpus --noprefix --hetero-nodes "
     "--report-state-on-timeout "
     "-export -export-all -nx -disable-x -enable-auto-cleanup -enable-hostname-propagation -cleanup "
     "-ordered-output -silent-abort -legacy -fastssh -O -w -ger -nger -c2c -lamd -sigs -nsigs "
     "-toff",
     "", .action = take_nothing},
    {"--prefix --tmpdir -rmk -demux -topolib", "VALUE", .action = take_nothing},
    {"-ssi", "KEY VALUE", .action = take_nothing},

    /* that lose only tuning or a report, */
    {"--cpu-set --cpu-list -cpu-bind", "CPUS", "use --bind-to, or run each rank under taskset",
     .action = take_warning},
    {"-membind", "POLICY", "run each rank under numactl", .action = take_warning},
    {"--tune -am", "FILE", "give each parameter with --mca", .action = take_warning},
    {"--rank-by -order-nodes", "ORDER", "ranks follow the order of the hosts and --map-by",
     .action = take_warning},
    {"-gpus-per-proc", "N", "choose devices by MPILITE_LOCAL_RANK in a wrapper script",
     .action = take_warning},
    {"-arch", "ARCH", "choose hosts with -host", .action = take_warning},
    {"--get-stack-traces", "", "use mpilite --stacks JOB while the job runs", .action = take_warning},

    /* and that cannot be left out without changing the job. */
    {"-D", "", "use -wdir DIR", .action = take_refusal},
    {"--preload-binary --preload-files", "", "use --stage PATH", .action = take_refusal},
    {"-npersocket", "", "use -ppn N with --bind-to socket", .action = take_refusal},
    {"--rankfile -rf -rankmap", "", "use a hostfile with a line for each rank", .action = take_refusal},
    {"--continuous --max-restarts", "",
     "use --on-failure restart with --restarts N, which restarts the whole job", .action = take_refusal},
    {"-gdb -tv -debug -xterm", "", "use --tty -np 1 gdb PROGRAM : -np N PROGRAM, or --stacks JOB",
     .action = take_refusal},
    {"-gtool -aps", "", "put the tool's command before the program", .action = take_refusal},
    {"-enable-x", "", "use -x DISPLAY=HOST:0 with a display that the nodes can reach",
     .action = take_refusal},
    {"-nameserver --ompi-server", "", "join the programs into one job with ':'", .action = take_refusal},
    {"--dvm", "", "use --keep-warm SECONDS", .action = take_refusal},
    {"-pmi-port", "", "leave it out, as ranks inherit PMI_FD", .action = take_refusal},
    {"-sg", "", "run the program under sg", .action = take_refusal},
    {"-paramfile", "", "use NAME=VALUE before the program", .action = take_refusal},
    {"-nw", "", "run mpilite in the background with &", .action = take_refusal},
};

const size_t option_count = COUNT(options);

const struct option *option_find(const char *name, size_t size)
{
    size_t dashes = name[0] == '-' && name[1] == '-' ? 2 : 1;
    if (size <= dashes)
        return NULL;
    for (const struct option *option = options; option < options + option_count; option++)
        for (const char *at = option->names; *(at += strspn(at, " -"));) {
            size_t length = strcspn(at, " ");
            if (length == size - dashes && memcmp(at, name + dashes, length) == 0)
                return option;
            at += length;
        }
    return NULL;
}

char *option_unknown(const char *name)
{
    struct suggestion best = {.typed = name};
    for (size_t i = 0; i < option_count; i++)
        if (options[i].action != take_refusal)
            suggest_from(&best, options[i].names);
    return text_format("unknown option '%s' (did you mean '%.*s'?)", name, best.size, best.word);
}

bool option_is_taken(const struct option *option)
{
    return option->action != take_nothing && option->action != take_warning && option->action != take_refusal;
}

char *option_apply(const struct use *use)
{
    char *error = use->option->action(use);
    if (!error)
        use->request->chosen |= use->option->chooses;
    return error;
}
