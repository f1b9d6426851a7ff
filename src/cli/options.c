#include "cli/options.h"

#define AT(member) .field = offsetof(struct request, member)
#define SETTING(member) AT(plan.settings.member)
#define COMMON .traits = OPTION_COMMON
#define CONTROL .traits = OPTION_CONTROL
#define COMMON_CONTROL .traits = (OPTION_COMMON | OPTION_CONTROL)
#define ONLY_JOB .traits = (OPTION_COMMON | OPTION_CONTROL | OPTION_OPTIONAL)
#define ALIAS(choices) take_alias, .chooses = (choices)
#define WHOLE_SHELL (CHOSE_SHELL_KIND | CHOSE_SHELL)
#define CHOSE_ALL_OF_SHELL (WHOLE_SHELL | CHOSE_RSH_STYLE)
#define ANY_BINDING (CHOSE_BINDING | CHOSE_MAPPING | CHOSE_WIDTH)

/* Options of the form -gNAME are job-wide; -NAME is for the program that it stands before. */
const struct option options[] = {
    /* How many ranks, and where. */
    {"-np -n -c", "N", "start N ranks (default: one for each slot)", take_number, AT(segment.count),
     .least = 1, .most = MAX_RANKS, COMMON},
    {"-hostfile -f -machinefile -file", "FILE", "read hosts from FILE: HOST or HOST:SLOTS on each line",
     take_hostfile, AT(hostfile), COMMON},
    {"-host -H", "HOSTS", "run on these hosts, such as a:4,b:4 or n[01-08]", take_hosts, AT(segment.hosts),
     COMMON},
    {"-hosts -hostlist -machines -machinelist -hosts-group", "HOSTS", "hosts for every program", take_hosts,
     AT(job.hosts)},
    {"-machine", "FILE", "a hostfile if there is one of that name, else a host list", take_machine,
     AT(job.hosts)},
    {"-default-hostfile orte_default_hostfile prte_default_hostfile", "FILE",
     "hostfile for when nothing else names hosts", take_text, AT(default_hostfile)},
    {"orte_default_dash_host prte_default_dash_host I_MPI_HYDRA_HOSTS_GROUP", "HOSTS",
     "hosts for when nothing else names any", take_text, AT(default_hosts)},
    {"MPILITE_HOSTFILE HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE mca_base_env_list_delimiter", "VALUE",
     "read where it is needed", .action = take_elsewhere},
    {"-ppn -perhost -grr -npernode -N I_MPI_PERHOST HYDRA_PPN rmaps_*_n_pernode", "N",
     "give each host N ranks in turn", take_number, AT(per_node), CHOSE_PER_NODE, 1, MAX_SLOTS, COMMON},
    {"-pernode -rr rmaps_base_pernode rmaps_ppr_pernode", "", "give each host one rank in turn",
     take_constant, AT(per_node), CHOSE_PER_NODE, 1},
    {"-nolocal -skip-launch-node rmaps_base_no_schedule_local", "", "run no rank on this host", take_flag,
     AT(no_local)},
    {"--nooversubscribe rmaps_base_no_oversubscribe", "",
     "refuse more ranks than slots, and ranks that share a CPU or GPU", take_oversubscribe,
     AT(no_oversubscribe), .least = true},
    {"--oversubscribe rmaps_base_oversubscribe", "", "allow more ranks than slots (the default)",
     take_oversubscribe, AT(no_oversubscribe)},
    {"--queue MPILITE_QUEUE", "", "wait for slots that my other --queue jobs leave", take_flag,
     AT(plan.queue), COMMON},
    {"--map-by HYDRA_MAPPING rmaps_*_mapping_policy rmaps_base_schedule_policy mapby map_by",
     "slot|node|hwthread|core|l3cache|numa|socket", "where ranks go in turn; also ppr:N:WORD, and :PE=N",
     take_mapping, .chooses = CHOSE_MAPPING},
    {"-byslot rmaps_base_byslot", "", "--map-by slot", ALIAS(CHOSE_MAPPING)},
    {"-bycore rmaps_base_bycore", "", "--map-by core", ALIAS(CHOSE_MAPPING)},
    {"-bynode rmaps_base_bynode", "", "--map-by node", ALIAS(CHOSE_MAPPING)},
    {"--ppr rmaps_*_pattern", "N:OBJECT", "--map-by ppr:%", ALIAS(CHOSE_MAPPING)},
    {"-npersocket rmaps_*_n_persocket", "N", "--map-by ppr:%:socket", ALIAS(CHOSE_MAPPING),
     .most = MAX_SLOTS},
    {"--rankfile -rf orte_rankfile rmaps_rank_file_path", "FILE", "place and bind each rank as FILE says",
     take_rank_file, .chooses = CHOSE_MAPPING},
    {"--rank-by rmaps_*_ranking_policy rankby rank_by", "slot|node|fill|span",
     "order in which the placed ranks are numbered", take_ranking, AT(ranking)},

    /* CPUs and GPUs. */
    {"--bind-to -binding HYDRA_BINDING hwloc_*_binding_policy bindto bind_to",
     "none|hwthread|core|l3cache|numa|socket", "bind each rank to a core, socket, numa or hwthread",
     take_binding, .chooses = CHOSE_BINDING, COMMON},
    {"-bind-to-core hwloc_base_bind_to_core", "", "--bind-to core", ALIAS(CHOSE_BINDING)},
    {"-bind-to-socket hwloc_base_bind_to_socket", "", "--bind-to socket", ALIAS(CHOSE_BINDING)},
    {"!I_MPI_PIN", "", "--bind-to none", ALIAS(CHOSE_BINDING), .yields = ANY_BINDING},
    {"I_MPI_PIN_DOMAIN", "DOMAIN", "bind each rank to a domain", take_domain, .chooses = CHOSE_BINDING,
     .yields = ANY_BINDING},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "CPUS", "bind each rank to the next CPU",
     take_processor_list, .chooses = CHOSE_BINDING, .yields = ANY_BINDING},
    {"--threads", "N", "give each rank N cores, and set OMP_NUM_THREADS", take_number,
     AT(plan.settings.threads), CHOSE_WIDTH, 1, MAX_CPUS, COMMON},
    {"--cpus-per-proc --cpus-per-rank rmaps_base_cpus_per_*", "N", "give each rank N cores", take_number,
     AT(cpus_per_rank), CHOSE_WIDTH, 1, MAX_CPUS},
    {"--cpu-set --cpu-list hwloc_*_cpu_list hwloc_base_cpu_set", "CORES",
     "use only these cores of each host, such as 0-3,8", take_cpu_set, AT(cpu_set)},
    {"--use-hwthread-cpus hwloc_*_use_hwthread*", "", "count hardware threads as cores", take_flag,
     AT(hardware_threads)},
    {"--gpus-per-rank -gpus-per-proc", "N", "give each rank N GPUs of its own", take_gpus,
     SETTING(binding.gpus), .most = MAX_CPUS},
    {"--report-bindings hwloc_base_report_bindings HYDRA_TOPO_DEBUG display:bind display:bindings", "",
     "show each rank's CPUs and GPUs", take_flag, SETTING(binding.report)},
    {"--topology", "DIR", "with --dry-run: plan for the machine saved in DIR", take_text, AT(plan.topology)},
    {"--torch", "", "set the variables that torch.distributed reads", take_flag, SETTING(torch)},
    {"-usize", "N", "set MPI_UNIVERSE_SIZE; also SYSTEM or INFINITE", take_universe, SETTING(universe),
     .least = 1, .most = MAX_RANKS},
    {"-soft", "LIST", "has no effect; the count must be given too", take_text, AT(segment.soft)},

    /* What runs. */
    {"-wdir -wd", "DIR", "run in DIR (default: the current directory)", take_text, AT(segment.directory),
     COMMON},
    {"-gwdir", "DIR", "directory for every program", take_text, AT(job.directory)},
    {"-path", "DIR", "seek the program here before PATH", take_text, AT(segment.path)},
    {"-gpath", "DIR", "seek every program here before PATH", take_text, AT(job.path)},
    {"-genv --set-env", "NAME=VALUE", "set a variable (most are passed on without it)", take_variable,
     AT(job.env), .traits = OPTION_COMMON | OPTION_PAIR},
    {"-env", "NAME=VALUE", "set a variable for this program", take_variable, AT(segment.env),
     .traits = OPTION_PAIR},
    {"-x", "NAME[=VALUE]", "pass on or set a variable", .action = take_export},
    {"mca_base_env_list", "LIST", "pass on or set these variables", .action = take_export_list},
    {"--prefix", "DIR", "put DIR/bin and DIR/lib first in the ranks' paths", .action = take_prefix},
    {"--initial-errhandler", "HANDLER", "-genv OMPI_MCA_mpi_initial_errhandler=%", ALIAS(0)},
    {"HYDRA_ENV", "all|none", "what is passed on", take_forward_word, AT(job)},
    {"-genvall", "", "pass on the environment", take_forward, AT(job), .least = FORWARD_ALL},
    {"-genvnone", "", "pass on no variables", take_forward, AT(job), .least = FORWARD_NONE},
    {"-genvlist", "NAMES", "pass on only these variables", take_forward, AT(job), .least = FORWARD_ONLY},
    {"-genvexcl --unset-env", "NAMES", "pass on all variables but these", take_forward, AT(job),
     .least = FORWARD_EXCEPT},
    {"-envall", "", "-genvall for this program", take_forward, AT(segment), .least = FORWARD_ALL},
    {"-envnone", "", "-genvnone for this program", take_forward, AT(segment), .least = FORWARD_NONE},
    {"-envlist", "NAMES", "-genvlist for this program", take_forward, AT(segment), .least = FORWARD_ONLY},
    {"-envexcl", "NAMES", "-genvexcl for this program", take_forward, AT(segment), .least = FORWARD_EXCEPT},
    {"--mca -gmca -omca -gomca --prtemca --pmixmca --gpmixmca", "KEY VALUE", "set a parameter of Open MPI",
     .action = take_mca},
    {"-configfile --app", "FILE", "read the programs from FILE, one on each line", take_config_file,
     AT(config_file)},
    {"-config", "FILE", "read lines such as -n 2 : prog from FILE", take_config_file, AT(config_file),
     .least = true},
    {"--share", "", "let the nodes see my software and this directory", take_flag, AT(plan.share), COMMON},
    {"--share-dir", "DIR[:ro]", "let the nodes see this directory", take_path, AT(plan.share_dirs)},
    {"--stage", "PATH", "copy a file or directory to every node, and run there", take_path, AT(plan.stage),
     COMMON},
    {"--ship", "", "send the programs with all their libraries", take_flag, SETTING(ship), COMMON},
    {"--ship-also", "PATH", "ship a file, directory, program or Python module that is not found otherwise",
     take_path, AT(plan.ship_also)},
    {"--tmpdir", "DIR", "put the staged and shipped files in DIR on each node", take_text, SETTING(tmpdir)},
    {"--sysroot", "DIR", "ship the libraries from a cross compiler's tree", take_text, AT(plan.sysroot)},
    {"--cache-size", "SIZE", "most that a node keeps in its cache (2G; 0 for none)", take_size,
     SETTING(cache_size), .chooses = CHOSE_CACHE_SIZE},
    {"--fetch", "DIR", "put results in DIR (mpilite-%j); %h is the host", take_fetch, AT(plan.fetch), COMMON},
    {"--no-fetch", "", "discard what the ranks write beside the staged files", take_flag, AT(no_fetch)},
    {"--fetch-every", "TIME", "also fetch while the job runs (10m if it may restart)", take_time,
     AT(plan.fetch_interval), CHOSE_FETCH_INTERVAL},
    {"--no-fast-start !MPILITE_FAST_START", "", "let the MPI library probe for hardware that is absent",
     take_flag, SETTING(no_fast_start)},

    {"-pmi-port", "", "let MPICH connect by TCP, for wrappers that close descriptors", take_flag,
     SETTING(pmi_port)},

    /* Input and output. */
    {"-l -prepend-rank", "", "put [RANK] before each line", take_label, COMMON},
    {"-prepend-pattern", "PATTERN", "put PATTERN before each line", .action = take_label},
    {"--tag-output orte_tag_output iof_tag_output", "", "put job, rank and stream before each line",
     take_label, .least = true},
    {"--timestamp-output orte_timestamp_output iof_timestamp_output", "",
     "put time and stream before each line", take_constant, AT(stamp), .least = STAMP_TAGGED},
    {"-prepend-timestamp", "", "put the time before each line", take_constant, AT(stamp),
     .least = STAMP_PLAIN},
    {"--merge-stderr-to-stdout iof_base_redirect_app_stderr_to_stdout", "", "send stderr where stdout goes",
     take_flag, AT(plan.output.merge)},
    {"--output", "tag|timestamp|merge", "dress or redirect the output", .action = take_output},
    {"-outfile-pattern -outfile", "FILE", "write stdout to files; %r is the rank, %h the host",
     take_file_pattern, AT(plan.output.file[0]), COMMON},
    {"-errfile-pattern -errfile", "FILE", "write stderr to files", take_file_pattern,
     AT(plan.output.file[1])},
    {"--output-filename --output-directory", "DIR", "copy each rank's output to files under DIR",
     .action = take_output_directory},
    {"--stdin -s", "RANKS", "who reads stdin: 0 (default), 2-4,6, all or none", take_readers,
     .chooses = CHOSE_READERS, COMMON},
    {"--tty", "", "give rank 0 a terminal, as for gdb", take_flag, SETTING(tty)},
    {"--pty", "", "make each rank's stdout a terminal, so that lines show at once", take_constant,
     SETTING(pty), .least = PTY_ALWAYS},
    {"--no-pty -npty", "", "make each rank's stdout a pipe, which is faster", take_constant, SETTING(pty),
     .least = PTY_NEVER},

    /* Reaching the nodes. */
    {"-rsh", "", "log in with rsh; MPILITE_RSH names any other shell", take_constant, AT(launcher),
     CHOSE_ALL_OF_SHELL, LAUNCHER_RSH},
    {"-ssh", "", "log in with ssh", take_constant, AT(launcher), CHOSE_ALL_OF_SHELL, LAUNCHER_SSH},
    {"MPILITE_RSH", "PROGRAM", "the remote shell and its flags", take_text, AT(shell),
     WHOLE_SHELL | CHOSE_SHELL_FLAGS, .yields = WHOLE_SHELL},
    {"-launcher -bootstrap HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", "ssh|rsh|fork|slurm",
     "how to start on other hosts", take_launcher, AT(launcher), CHOSE_SHELL_KIND, .yields = WHOLE_SHELL},
    {"plm", "rsh|ssh|^slurm|slurm", "how to start on other hosts", take_plm, AT(launcher), CHOSE_SHELL_KIND,
     .yields = WHOLE_SHELL},
    {"-launcher-exec -bootstrap-exec HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC",
     "PROGRAM", "the remote shell and its flags", take_text, AT(shell), .chooses = CHOSE_SHELL},
    {"plm_rsh_agent plm_ssh_agent orte_rsh_agent prte_ssh_agent LAMRSH", "PROGRAM",
     "the remote shell and its flags", take_text, AT(shell), CHOSE_SHELL, .yields = WHOLE_SHELL},
    {"-bootstrap-exec-args HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS plm_rsh_args "
     "plm_ssh_args",
     "FLAGS", "more flags for the remote shell", take_text, AT(shell_flags), .chooses = CHOSE_SHELL_FLAGS},
    {"--link", "auto|ssh|tcp", "ssh for output and TCP for the rendezvous, or one for both", take_choice,
     SETTING(link)},
    {"-iface HYDRA_IFACE I_MPI_HYDRA_IFACE", "NAME|SUBNET", "network for MPI's traffic and for links",
     take_interface, SETTING(interface), CHOSE_INTERFACE},
    {"-localhost", "NAME", "name under which the nodes reach this host", take_text, AT(plan.head_name)},
    {"-disable-hostname-propagation !HYDRA_HOSTNAME_PROPAGATION", "",
     "do not tell MPICH the listed host names", take_flag, AT(hide_host_names)},
    {"--fanout", "N", "most nodes that one node starts", take_number, SETTING(fanout), .least = 1,
     .most = MAX_HOSTS},
    {"plm_*_no_tree_spawn", "", "--fanout 65536", ALIAS(0), SETTING(fanout)},
    {"--keep-warm", "SECONDS", "keep the ssh connections open for the next job", take_keep_warm,
     AT(plan.keep_warm), COMMON},

    /* Time and failure. */
    {"--timeout MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT runtime:timeout", "TIME",
     "end the job after TIME, such as 90, 1.5h or 2d", take_timeout, .chooses = CHOSE_TIMEOUT, COMMON},
    {"--stall-timeout", "TIME", "end the job if no rank writes for TIME, and show why", take_time,
     AT(plan.stall_timeout), COMMON},
    {"--get-stack-traces --report-state-on-timeout runtime:stack-traces", "",
     "show the ranks' stacks at --timeout", take_flag, AT(plan.timeout_stacks)},
    {"--grace odls_base_sigkill_timeout", "TIME", "time between a signal and KILL (3 s)", take_time,
     SETTING(grace)},
    {"--node-timeout", "TIME", "silence after which a node is lost (15 s)", take_time, SETTING(node_timeout),
     .least = 1, COMMON},
    {"--start-timeout --spawn-timeout orte_startup_timeout I_MPI_JOB_STARTUP_TIMEOUT runtime:spawn-timeout",
     "TIME", "time that a node has to start (30 s)", take_time, SETTING(start_timeout), .least = 1},
    {"--on-failure", "abort|continue|restart", "abort (default), continue or restart", take_choice,
     SETTING(on_failure), COMMON},
    {"--restarts", "N", "most restarts (3)", take_number, AT(plan.restarts), CHOSE_RESTARTS, 0, 1000000},
    {"--wait-for-hosts", "TIME", "wait so long for hosts that are down (10m for a restart)", take_time,
     AT(plan.host_wait), CHOSE_HOST_WAIT},
    {"-enable-auto-cleanup --disable-recovery", "", "--on-failure abort", ALIAS(0)},
    {"-disable-auto-cleanup --enable-recovery orte_enable_recovery !orte_abort_on_non_zero_status "
     "state_base_recoverable !state_base_error_non_zero_exit runtime:recoverable "
     "!runtime:error-nonzero-status",
     "", "let the other ranks go on after a failure", take_constant, SETTING(on_failure),
     .least = FAILURE_CONTINUE},
    {"--with-ft", "ulfm|mpi", "let the other ranks go on after a failure", take_fault_tolerance,
     SETTING(on_failure)},
    {"--keep-orphans", "", "let the ranks' daemons outlive a normal end", take_flag, SETTING(keep_orphans)},

    /* Watching and controlling. */
    {"--name", "NAME", "name the job, for use as JOB below", take_name, AT(plan.name), COMMON},
    {"--summary", "", "at the end, show each rank's time and memory", take_flag, AT(plan.summary), COMMON},
    {"--events", "FILE", "log what happens as JSON lines", take_text, AT(plan.events)},
    {"--report-pid", "FILE", "write the launcher's pid; - is stdout, + is stderr", take_text,
     AT(plan.report_pid)},
    {"-print-all-exitcodes", "", "show every rank's exit status", take_flag, AT(plan.show_exit_codes)},
    {"--display display", "map|bind|allocation", "show the map or the bindings", .action = take_words},
    {"--runtime-options runtime_options rtos", "WORDS",
     "Open MPI's words, such as donotlaunch or recoverable", take_words, .least = true},
    {"--display-map --display-allocation -print-rank-map --display-devel-map --display-devel-allocation "
     "--display-diffable-map *_display_*map *_display_*alloc display:map* display:allocation",
     "", "show where ranks go, then run", take_flag, AT(plan.show_map)},
    {"--dry-run -show --do-not-launch orte_do_not_launch runtime:donotlaunch", "",
     "show where ranks would go, and start nothing", take_flag, AT(plan.dry_run), COMMON},
    {"--check", "", "test the hosts: login, network, program", take_command, .least = COMMAND_CHECK, COMMON},
    {"--clean", "", "remove what dead jobs left on the hosts", take_command, .least = COMMAND_CLEAN, COMMON},
    {"--recover", "DIR", "bring results that stayed on the hosts to DIR", take_recover,
     .least = COMMAND_RECOVER},
    {"--cache", "", "with --clean: empty the nodes' caches too", take_flag, AT(plan.clean_cache)},
    {"--jobs", "", "list my jobs", take_command, .least = COMMAND_JOBS, COMMON_CONTROL},
    {"--ps", "JOB", "list a job's processes on every node", take_command, .least = COMMAND_PS, ONLY_JOB},
    {"--stacks", "JOB", "show what each rank is doing", take_command, .least = COMMAND_STACKS, ONLY_JOB},
    {"--fetch-now", "JOB", "fetch what a job has written so far", take_command, .least = COMMAND_FETCH_NOW,
     .traits = OPTION_CONTROL | OPTION_OPTIONAL},
    {"--suspend", "JOB", "stop every process of a job", take_command, .least = COMMAND_SUSPEND, ONLY_JOB},
    {"--resume", "JOB", "let a suspended job go on", take_command, .least = COMMAND_RESUME, ONLY_JOB},
    {"--signal", "SIG JOB", "send a signal to every rank", take_signal, .least = COMMAND_SIGNAL, CONTROL},
    {"--kill", "JOB", "end a job, and wait until it is gone", take_command, .least = COMMAND_KILL,
     COMMON_CONTROL},
    {"--json", "", "answer in JSON, one object on each line", take_flag, AT(plan.json), COMMON_CONTROL},
    {"-v --verbose -debug -d --debug-devel --debug-daemons --show-progress HYDRA_DEBUG I_MPI_HYDRA_DEBUG "
     "runtime:show-progress",
     "", "tell each step", take_flag, SETTING(verbose), COMMON_CONTROL},
    {"-q --quiet orte_execute_quiet prte_execute_quiet", "", "show no warnings", take_flag, SETTING(quiet),
     CONTROL},
    {"--help -h", "all", "show the common options, or all", take_help,
     .traits = OPTION_CONTROL | OPTION_OPTIONAL},
    {"--version -V", "", "show the version", take_version, CONTROL},
    {"-info", "", "show the version and the limits", take_version, .least = true, CONTROL},
    {"--completion", "bash|zsh|fish", "print a completion script", take_completion, CONTROL},

    /* Other launchers' settings that would only tune that launcher, or ask for what mpilite does anyway, */
    {"--allow-run-as-root --noprefix --no-app-prefix --hetero-nodes -hybrid-hosts -export -export-all "
     "-disable-x "
     "-enable-hostname-propagation -cleanup -silent-abort -legacy -fastssh -O -w -ger -nger -c2c -lamd -sigs "
     "-nsigs "
     "-toff --do-not-resolve --enable-instant-on-support --fwd-mpirun-port --leave-session-attached --novm "
     "--use-regexp --no-ready-msg --set-sid "
     "*_verbose *_priority *_debug* *_session_dir* *_ess_* *_daemon_* *_hostname* *_transports *_vm "
     "*_instant_on_* "
     "*_assume_same_shell *_leave_session_attached *_do_not_resolve *_show_resolved_nodenames "
     "*_stat_history_size "
     "*_report_silent_errors *_report_launch_progress *_timeout_for_stack_trace *_progress_thread_* "
     "*_hetero_nodes "
     "oob oob_* rml rml_* routed routed_* regx regx_* grpcomm grpcomm_* filem filem_* schizo schizo_* errmgr "
     "iof odls rtc state "
     "ess ess_tool_* ess_singleton_* ess_base_nspace ess_base_num_procs ess_base_vpid "
     "orte_base_help_aggregate orte_bound_at_launch orte_fwd_mpirun_port orte_node_regex orte_retain_aliases "
     "prte_if_* prte_net_* prte_fwd_environment prte_signal prte_silence_shared_fs prte_stacktrace_output "
     "prte_strip_prefix "
     "plm_*_daemonize_* plm_*_delay plm_*_disable_* plm_*_num_concurrent plm_*_pass_environ_mca_params "
     "plm_base_* plm_slurm_warning "
     "odls_base_cutoff odls_base_*_threads odls_default_maxfd ras_base_launch_orted_on_hn "
     "ras_gridengine_show_jobid "
     "rtc_hwloc_vmhole state_base_check_fds state_base_show_launch_progress state_novm_select "
     "HYDRA_TOPOLIB HYDRA_PROXY_* HYDRA_LAUNCH_END HYDRA_USER_* HYDRA_BSTRAP_* HYDRA_LAUNCHER_SSH_* "
     "*_AUTOFORK "
     "I_MPI_HYDRA_BRANCH_COUNT I_MPI_HYDRA_TOPOLIB I_MPI_HYDRA_TREE_LEVEL I_MPI_HYDRA_PROXY_WAIT "
     "I_MPI_HYDRA_LAUNCH_TYPE "
     "I_MPI_HYDRA_UUID I_MPI_HYDRA_GDB_* I_MPI_PIN_INFO* I_MPI_PIN_MAPPING I_MPI_PIN_RESPECT_CPUSET",
     "", .action = take_nothing},
    {"-demux -topolib --personality", "VALUE", .action = take_nothing},

    /* that mpilite does without, and says so, */
    {"-cpu-bind -cf --cartofile I_MPI_PIN_* I_MPI_BIND_* hwloc_base_slot_list rmaps_rank_file_physical "
     "rmaps_dist_device",
     "CPUS", "use --bind-to, --cpu-set or --rankfile", .action = take_warning},
    {"-membind HYDRA_MEMBIND hwloc_*_mem_*", "POLICY", "run each rank under numactl", .action = take_warning},
    {"--tune -am mca_base_envar_file_prefix", "FILE",
     "give each parameter with --mca, and each variable with -x", .action = take_warning},
    {"-ssi", "KEY VALUE", "choose the remote shell with MPILITE_RSH", .action = take_warning},
    {"-nx", "", "use -genvnone", .action = take_warning},
    {"-order-nodes rmaps rmaps_*_inherit rmaps_resilient_*", "ORDER",
     "ranks follow the order of the hosts and --map-by", .action = take_warning},
    {"-arch -rmk --max-vm-size *_RMK *_max_vm_size *_allocation_required *_set_default_slots* "
     "orte_soft_locations ras ras_* "
     "HYDRA_USE_LOCALHOST I_MPI_HYDRA_UNIQUE_PROXIES I_MPI_JOB_RESPECT_PROCESS_PLACEMENT",
     "VALUE", "hosts and slots come from -host or a hostfile, or else from the scheduler",
     .action = take_warning},
    {"hwloc hwloc_*_topo_file rmaps_base_topology", "FILE", "each node reads its own /sys; see --topology",
     .action = take_warning},
    {"--launch-agent --pmix-prefix --app-pmix-prefix *_launch_agent plm_*_chdir plm_*_force_* "
     "plm_*_pass_libpath plm_slurm_args",
     "VALUE", "mpilite starts only itself on a node; MPILITE_RSH names the remote shell and its flags",
     .action = take_warning},
    {"*_tmpdir_base", "DIR", "temporary files go to /dev/shm", .action = take_warning},
    {"orte_fork_agent odls_base_exec_agent *_xterm I_MPI_GTOOL* I_MPI_JOB_*_LIBS HYDRA_USE_*", "VALUE",
     "put the tool's command before the program", .action = take_warning},
    {"--forward-signals ess_*_forward_signals odls_base_signal_direct_children_only *_TIMEOUT_SIGNAL "
     "I_MPI_JOB_ABORT_SIGNAL",
     "SIGNALS", "every signal is passed on, and a job is ended with TERM and then KILL",
     .action = take_warning},
    {"--report-child-jobs-separately *_report_child_jobs_separately *_allowed_exit_without_sync "
     "*_max_restarts state_base_autorestart "
     "state_base_continuous state_base_notify_errors I_MPI_FAULT_*CONTINUE",
     "", "--on-failure says what follows a failure", .action = take_warning},
    {"-ordered-output --xml *_xml_* *_output_limit orte_map_stddiag_* ess_base_stream_buffering", "",
     "see -l, -outfile-pattern and --pty", .action = take_warning},
    {"--xml-file --report-events --report-uri orte_report_events", "FILE", "use --events FILE",
     .action = take_warning},
    {"-profile -prot --debug-daemons-file --display-topo --output-proctable", "",
     "see -v, --ps and --report-bindings", .action = take_warning},
    {"-memory-alloc-kinds", "KINDS", "ask for them in the info of MPI_Session_init", .action = take_warning},
    {"--gpu-support I_MPI_OFFLOAD_CELL* I_MPI_OFFLOAD_DEVICE* I_MPI_OFFLOAD_DOMAIN* I_MPI_OFFLOAD_PIN",
     "VALUE", "see --gpus-per-rank", .action = take_warning},
    {"--index-argv-by-rank", "", "each rank has MPILITE_RANK", .action = take_warning},
    {"prte_set_max_sys_limits opal_set_max_sys_limits", "LIMITS", "ranks get the limits of ulimit here",
     .action = take_warning},
    {"MPIEXEC_PORT*RANGE I_MPI_PORT_RANGE", "PORTS", "use --link ssh if a firewall admits few ports",
     .action = take_warning},
    {"orte_server I_MPI_HYDRA_NAMESERVER HYDRA_CONFIG_FILE", "VALUE",
     "give all programs and options on one command line", .action = take_warning},

    /* and that cannot be left out without changing the job. */
    {"-D --set-cwd-to-session-dir", "", "use -wdir DIR", .action = take_refusal},
    {"--preload-binary --preload-files", "", "use --stage PATH", .action = take_refusal},
    {"-rankmap", "", "use --rankfile FILE", .action = take_refusal},
    {"--add-host --add-hostfile", "", "list every host in -host or the hostfile", .action = take_refusal},
    {"--continuous --max-restarts", "",
     "use --on-failure restart with --restarts N, which restarts the whole job", .action = take_refusal},
    {"-gdb -gdb-args -tv --debugger -xterm --stop-on-exec --stop-in-init --stop-in-app", "",
     "use --tty -np 1 gdb PROGRAM : -np N PROGRAM, or --stacks JOB", .action = take_refusal},
    {"-gtool -gtoolfile -aps -mps", "", "put the tool's command before the program", .action = take_refusal},
    {"-enable-x", "", "set MPILITE_RSH='ssh -X'", .action = take_refusal},
    {"-nameserver --ompi-server --pset", "", "join the programs into one job with ':'",
     .action = take_refusal},
    {"--dvm --hnp --system-server --singleton --keepalive", "", "there is no daemon; use --keep-warm SECONDS",
     .action = take_refusal},
    {"-sg", "", "run the program under sg", .action = take_refusal},
    {"-paramfile --append-env --prepend-env", "", "use NAME=VALUE before the program",
     .action = take_refusal},
    {"-nw", "", "run mpilite in the background with &", .action = take_refusal},
};

const size_t option_count = COUNT(options);
