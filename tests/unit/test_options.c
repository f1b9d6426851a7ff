#include "cli/options.h"
#include "tests/unit/plan_cases.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct plan_case cases[] = {
    /* Defaults. */
    {"x",
     "command run\nranks localhost\nhosts localhost:1/local\ngrace 3000\nnode-timeout 15000\nstart-timeout "
     "30000\n"
     "timeout 0\non-failure abort\nrestarts 3\nfanout 32\nlink auto\nshell ssh\nbind none 1\nreaders 0+1\n"
     "name-hosts\n0 directory 'CWD'\n!out-label*\n!out-file*\n!hint*"},

    /* Syntax. */
    {"--np=2 -dry-run x", "0 count 2\ndry-run"},
    {"-NP 2 x", USAGE("unknown option '-NP' (did you mean '-np'?)")},
    {"--hostfle f x", USAGE("unknown option '--hostfle' (did you mean '-hostfile'?)")},
    {"--over x", USAGE("unknown option '--over' (did you mean '--oversubscribe'?)")},
    {"-lv x", USAGE("unknown option '-lv'*")},
    {"---np 2 x", USAGE("unknown option '---np'*")},
    {"-\033[2J x", USAGE("unknown option '-\\x1b[2J'*")},
    {"--tty=yes x", USAGE("--tty takes no value")},
    {"-np 2 ./a -np 3 --help", "0 count 2\n0 runs <./a> <-np> <3> <--help>"},
    {"./a '' b~c -- d", "0 runs <./a> <> <b c> <--> <d>"},
    {"-np 2 -- ./a : b", "0 runs <./a> <:> <b>\n!1 runs*"},
    {"-- -np A=1", "0 runs <-np> <A=1>"},
    {"-np", USAGE("-np needs a value")},
    {"-np 2", USAGE("no program given")},
    {"", USAGE("no program given")},
    {"-np 2 ./a :", USAGE("no program after ':'")},
    {"a : -np 2 : b", USAGE("no program after ':'")},
    {": a", USAGE("no program before ':'")},
    {"''", USAGE("the program's name is empty")},
    {"-np 2 -np 3 -wdir /a -wdir /b x", "0 count 3\n0 directory '/b' given"},
    {"-host a -host b x", "ranks a b"},

    /* Counts. */
    {"-n 2 x : -c 3 y : z", "0 count 2\n1 count 3\n2 count 1\n2 runs <z>"},
    {"-np 0 x", USAGE("-np needs a whole number from 1 to 262144, not '0'")},
    {"-np 4x x", USAGE("-np needs a whole number*")},
    {"-np -1 x", USAGE("-np needs a whole number*")},
    {"-np 4294967297 x", USAGE("-np needs a whole number*")},
    {"-np 262144 x : y", USAGE("more than 262144 ranks")},
    {"-host n[1-65536]:65536 x", USAGE("more than 262144 ranks")},

    /* Sources of hosts. */
    {"-f f x", "ranks a a b", NULL, "a:2\nb"},
    {"-machinefile nothing -file f x", "ranks a", NULL, "a"},
    {"-default-hostfile f x", "ranks a", NULL, "a"},
    {"-default-hostfile f x", "ranks b", "LSB_HOSTS=b", "a"},
    {"-H a:2,n[1,3] x", "ranks a a n1 n3"},
    {"-hosts a -hostlist b -machines c -machinelist d -hosts-group e x", "ranks a b c d e"},
    {"-machine f x", "ranks a", NULL, "a"},
    {"-machine f,g x", "ranks f g"},
    {"-host , x", USAGE("-host: no hosts in ','")},
    {"-host -oX x", USAGE("-host: bad host name '-oX'")},
    {"-host a -n 2 x : -n 3 y : -host b z", "ranks a a b a b b"},
    {"-host c x : -n 2 y : -hosts a,b z", "ranks c a b a"},
    {"-f f -host B,a:1 x", "ranks B B B a\nhosts joe@B:3/port=22 a:1", NULL, "a:2\njoe@b:3 port=22\nc"},
    {"-f f -hosts b,b x", "ranks b b b", NULL, "a:2\nb:3"},
    {"-f f -host b -n 2 x : -host b y", "hosts b:3", NULL, "a:2\nb:3"},
    {"-f f -host a -n 2 x : -n 2 y", "ranks a a b b", NULL, "a:2\nb:3"},
    {"-f f -host z x", USAGE("host 'z' is not in the hostfile 'f'"), NULL, "a"},
    {"-host a,b -np 5 --oversubscribe x", "ranks a b a b a"},
    {"-host a,b -np 3 --nooversubscribe x", "not enough slots for 3 ranks: --nooversubscribe forbids more"},
    {"-host a,b -perhost 2 x", "ranks a a b b"},
    {"-host a,b -grr 3 -npernode 3 -N 2 x", "ranks a a b b"},
    {"-host a:3,b:3 -pernode x", "ranks a b"},
    {"-host a:3,b:3 -rr -np 3 x", "ranks a b a"},
    {"-ppn 2 x", "ranks localhost localhost"},
    {"-nolocal -host localhost,a x", "ranks a"},
    {"-skip-launch-node x", USAGE("no host is left*")},

    /* Directory and search path. */
    {"-wd sub x : -gwdir /g y", "0 directory 'CWD/sub' given\n1 directory '/g' given"},
    {"-wdir /a x : y", "1 directory 'CWD'"},
    {"-wdir '' x", USAGE("-wdir needs a value, and was given an empty one")},
    {"-path /a:/b x : -gpath /g y", "0 path '/a:/b'\n1 path '/g'"},
    {"--stage f --stage . x : -wdir sub y", "stage f .\n0 directory ''\n1 directory 'sub' given", NULL, ""},
    {"--stage nothing x", USAGE("cannot stage 'nothing': No such file or directory")},

    /* Variables. */
    {"-genv A 1 -env B=2 -n 1 ./a : -n 2 ./b", "0 env A=1 B=2\n1 env A=1"},
    {"-genv A -1 -x L=a,b -x P,Q ./a", "0 env P=p Q=q A=-1 L=a,b P=p Q=q", "P=p Q=q"},
    {"-env A=2 x : -genv A=1 y", "0 env A=0 A=1 A=2", "A=0"},
    {"-genv A", USAGE("-genv needs NAME=VALUE or NAME VALUE")},
    {"-genv =1 x", USAGE("-genv needs a variable's name, not '=1'")},
    {"-x A=1 x : -x B=2 y", "0 env A=1\n1 env A=1 B=2"},
    {"-x NONE x", WARNING("-x NONE: no such variable is set")},
    {"-q -x NONE x", "quiet"},
    {"-x HOME x", "0 env HOME=/h", "HOME=/h"},
    {"-x PMI_RANK PMI_X=1 x", WARNING("-x PMI_RANK: it belongs*\n0 env PMI_X=1"), "PMI_RANK=3"},
    {"A=1 -np 2 _b2= x C=3 : D=4 y", "0 env A=1 _b2=\n0 runs <x> <C=3>\n1 env D=4"},
    {"2A=1 x", "0 runs <2A=1> <x>"},
    {"x", "0 env A=1 PATH=/p CUDA_VISIBLE_DEVICES=1",
     "A=1 HOME=/h PMI_FD=3 PATH=/p SLURM_PROCID=0 CUDA_VISIBLE_DEVICES=1"},
    {"x", "0 env LSB_HOSTS=a", "LSB_HOSTS=a CUDA_VISIBLE_DEVICES=1"},
    {"-genvnone -genv C=3 x", "0 bare C=3", "A=1"},
    {"-genvnone -genvall x", "0 env A=1", "A=1"},
    {"-genvlist A,PMI_FD -genvlist HOME x", "0 bare A=1 HOME=/h", "A=1 B=2 HOME=/h PMI_FD=3"},
    {"-genvexcl A x", "0 bare B=2", "A=1 B=2 HOME=/h"},
    {"-genvnone -envall w : -envlist A x : -envexcl A y : z", "0 env A=1 B=2\n1 bare A=1\n2 bare B=2\n3 bare",
     "A=1 B=2"},
    {"-envnone x : y", "0 bare\n1 env A=1", "A=1"},
    {"-mca a 1 -gmca b 2 x : -omca c 3 -gomca d 4 --pmixmca e 5 --prtemca f 6 y",
     "0 env OMPI_MCA_a=1 OMPI_MCA_b=2 OMPI_MCA_c=3 OMPI_MCA_d=4 PMIX_MCA_e=5"},
    {"--mca btl", USAGE("--mca needs KEY VALUE")},
    {"--mca btl=self ./a", USAGE("--mca needs a key and then a value, not 'btl=self'")},

    /* Files of programs. */
    {"-configfile f",
     "0 count 2\n0 runs <a> <b c> <it's> <> <$X> <x#y>\n1 count 3\n1 runs <b> <c\\d>\n2 runs <c>", NULL,
     "\xef\xbb\xbf# c\r\n-n 2 a 'b c' \"it's\" '' $X x#y # c\r\n\r\n-n 3 \\\r\n b c\\d : c"},
    {"-host a,b -wdir /w A=1 --app f", "ranks a b\n1 directory '/w' given\n1 env A=1 B=2", NULL,
     "-genv B 2\nx\ny\n"},
    {"-gwdir /g -wdir /w -gpath /g -path /p -genvnone -envlist A --app f",
     "0 directory '/w' given\n1 directory '/w' given\n1 path '/p'\n1 bare A=1", "A=1 B=2", "x\ny\n"},
    {"-wdir /a -envlist A --app f", "0 directory '/b' given\n2 directory '/b' given\n2 bare A=1 B=2",
     "A=1 B=2 C=3", "x\n-wdir /b -envlist B\ny\nz\n"},
    {"-host a --app f", "ranks a b c a", NULL, "-host b\n-host c\n-n 2 x\n-n 2 y\n"},
    {"-config f", "0 count 2\n0 runs <a> <b>\n1 runs <c>", NULL, "-n 2 : a b\n-n 1 : c\n"},
    {"--app f", USAGE("f:3: missing closing '"), NULL, "a \\\n b\nc 'd\n"},
    {"--app f", USAGE("f:1: no program given"), NULL, "-n 2\nx\n"},
    {"--app f", USAGE("f:1: --app cannot stand in a file of programs"), NULL, "--app f"},
    {"--app f", USAGE("no program in 'f'"), NULL, "# nothing\n"},
    {"--app f x", USAGE("the programs and their counts come from 'f'*"), NULL, "y"},
    {"--app f", USAGE("cannot read file 'f': No such file or directory")},

    /* mpirun_rsh and LAM. */
    {"-rsh -hostfile f -np 4 MV2_X=1 ./a", "shell rsh\nranks a a a a\n0 env MV2_X=1", NULL, "a"},
    {"-ssh -np 2 n1 n2 A=1 ./a b", "ranks n1 n2\n0 env A=1\n0 runs <./a> <b>\n!hint*"},
    {"-ssh -np 1 n1 prog arg", "ranks n1\n0 runs <prog> <arg>"},
    {"/bin/mpirun_rsh -np 2 n1 n1 a", "ranks n1 n1\n0 runs <a>"},
    {"-np 2 n1 n2 ./a",
     "0 runs <n1> <n2> <./a>\nranks localhost localhost\nhint 'if that is a host, use -host n1,n2'"},
    {"-ssh -np 2 prog a", "0 runs <prog> <a>"},
    {"-ssh -np 2 ./prog a b", "0 runs <./prog> <a> <b>"},
    {"-ssh -np 1 sh -c true", "0 runs <sh> <-c> <true>"},
    {"-ssh -host h -np 1 prog a", "0 runs <prog> <a>"},
    {"-hosts a:2,b:2 C -v x -- y", "ranks a a b b\n0 runs <x> <--> <y>"},
    {"-hosts a:2,b:2 N x", "ranks a b"},
    {"N", "0 runs <N>"},
    {"n0-3 x", USAGE("n0-3 is not supported: name hosts with -host")},
    {"c0,2 x", USAGE("c0,2 is not supported*")},

    /* Output. */
    {"-l x", "out-label '[%r] '\nerr-label '[%r] '"},
    {"--tag-output -prepend-rank x", "out-label '[%r] '"},
    {"-prepend-pattern %r%h%p%g%t%% x", "out-label '%r%h%p%g%t%%'"},
    {"-prepend-pattern %x x", USAGE("-prepend-pattern: unknown field '%x'*")},
    {"-outfile a% x", USAGE("-outfile: unknown field '%'*")},
    {"--tag-output x", "out-label '[1,%r]<%s>:'"},
    {"--timestamp-output x", "out-label '%T<%s>:'"},
    {"-prepend-timestamp -l x", "out-label '%T [%r] '"},
    {"--merge-stderr-to-stdout x", "merge"},
    {"--output tag,timestamp,merge x", "out-label '%T[1,%r]<%s>:'\nmerge"},
    {"--output merge-stderr-to-stdout,dir=d x", "merge\nout-file 'd/1/rank.%R/stdout'\n!err-file*"},
    {"--output file=d:nocopy x", "err-file 'd.%j.%R.err'\n!also-show"},
    {"--output xml x", USAGE("--output xml is not supported: *")},
    {"-outfile-pattern o.%r -errfile e x", "out-file 'o.%r'\nerr-file 'e'\n!also-show"},
    {"-errfile-pattern e --output merge x", USAGE("-errfile-pattern cannot be combined*")},
    {"--output-filename 5%r x", "out-file '5%%r/1/rank.%R/stdout'\nalso-show"},
    {"--output file= x", USAGE("--output needs a file name*")},
    {"--output-directory :nocopy x", USAGE("--output-directory needs a directory*")},

    /* Input. */
    {"-np 8 -s 6,2-4,3,5 x", "readers 2+5"},
    {"-np 8 --stdin 2-4,6 x", "readers 2+3 6+1"},
    {"-np 8 --stdin 1 -s all x", "readers 0+8"},
    {"--stdin none x", "readers"},
    {"-np 2 --stdin 2 x", USAGE("--stdin names rank 2, but the job's last rank is 1")},
    {"--stdin 4-2 x", USAGE("--stdin needs ranks*")},
    {"-s n0 x", USAGE("-s n0 is not supported: to copy the program use --stage*")},
    {"--tty -np 1 gdb ./a : -np 3 ./a", "tty\nreaders 0+1"},
    {"--tty --stdin none x", USAGE("--tty needs rank 0*")},
    {"--tty -np 2 --stdin all x", USAGE("--tty needs rank 0*")},

    /* Mapping and binding. */
    {"-host a:2,b:2 -bynode x", "ranks a b a b"},
    {"-host a:2,b:2 -bynode -bycore x", "ranks a a b b"},
    {"-host a:2,b:2 --map-by NODE --map-by hwthread x", "ranks a a b b"},
    {"-host a,b --map-by PPR:2:Node:pe=4 x", "ranks a a b b\nbind core 4"},
    {"-np 2 --map-by slot:NOOVERSUBSCRIBE x", "not enough slots*"},
    {"-np 2 --nooversubscribe --map-by :OVERSUBSCRIBE x", "ranks localhost localhost"},
    {"-host a:2,b --map-by socket:2 x", WARNING("--map-by socket:2: the count has no effect\nranks a a b")},
    {"--map-by L3cache x", "map l3\nbind l3 1"},
    {"--map-by ppr x", USAGE("--map-by ppr is not supported*")},
    {"--map-by ppr:2 x", USAGE("--map-by ppr:2 is not supported*")},
    {"--map-by slot:PE=0 x", USAGE("--map-by slot:PE=0 is not supported*")},
    {"--map-by dist x", USAGE("--map-by dist is not supported*")},
    {"-host a:2,b:2 --map-by ppr:1:node --map-by slot x", "ranks a a b b"},
    {"-host a:2,b:2 -ppn 1 --map-by slot x", "ranks a b"},
    {"-host a:2,b:2 --map-by node --rank-by slot x", "ranks a a b b"},
    {"-host a:2,b:2 --rank-by node x", "ranks a b a b"},
    {"-host a:2,b -np 5 --rank-by fill x", "ranks a a a a b"},
    {"--rank-by rack x", USAGE("--rank-by rack is not supported*")},
    {"--map-by seq:file=f x", "ranks a b a", NULL, "a:4\nb\na"},
    {"-host localhost,a --map-by slot:nolocal x", "ranks a"},
    {"-npersocket 2x x", USAGE("-npersocket needs a whole number above 0, not '2x'")},
    {"-bind-to hwthread x", "bind hwthread 1"},
    {"-bind-to core:2 x", "bind core 2"},
    {"--bind-to core:2 --bind-to socket x", "bind socket 1\ngrain core\nmap socket"},
    {"--bind-to core:overload-allowed x", "bind core 1"},
    {"-binding package x", "bind socket 1"},
    {"--bind-to numa --report-bindings x", "bind numa 1\nreport-bindings"},
    {"-bind-to-core x", "bind core 1"},
    {"--cpus-per-rank 2 -bind-to-socket x", "bind socket 2"},
    {"--cpus-per-proc 3 x", "bind core 3"},
    {"--use-hwthread-cpus --cpus-per-proc 3 x", "bind hwthread 3"},
    {"--bind-to none --cpus-per-proc 3 x", "bind none 3"},
    {"-bind-to-core -bind-to gpu x",
     WARNING("-bind-to gpu has no effect: ranks are left unbound\nbind none 1")},
    {"-bind-to user:0+2,4-5 x", "pins 0,2 4-5"},
    {"-bind-to user:0,,1 x", USAGE("-bind-to needs CPUs for each rank*")},
    {"--cpu-set 1,4-5 x", "cpu-set '1,4-5'\nbind node 1"},
    {"--cpu-set 3-1 x", USAGE("--cpu-set needs a list of cores such as 0-3,8, not '3-1'")},
    {"--cpu-set 8192 x", USAGE("--cpu-set needs a list*")},
    {"--cpu-set 1 --bind-to none x", USAGE("--cpu-set cannot be combined with*")},
    {"--cpu-list 3,0-1 --bind-to cpu-list:ordered x", "pins 3 0 1"},
    {"--map-by pe-list=3,1:ordered x", "pins 3 1"},
    {"--threads 4 x", "bind core 4\nthreads 4\n0 env A=1", "OMP_NUM_THREADS=9 A=1"},
    {"--threads 4 -genv OMP_NUM_THREADS 3 x", "0 env OMP_NUM_THREADS=3"},
    {"--threads 4 --map-by slot:PE=2 x", USAGE("--threads gives each rank its cores*")},
    {"--gpus-per-rank 2 x", "gpus 2"},
    {"-gpus-per-proc auto x", "gpus 0"},
    {"--topology d x", USAGE("--topology needs --dry-run")},
    {"--torch -genv MASTER_PORT 5 x", "torch\n0 env MASTER_PORT=5", "MASTER_ADDR=a MASTER_PORT=4"},
    {"x", "pins 3 0 1", "I_MPI_PIN_PROCESSOR_LIST=3,0-1"},
    {"x", "bind core 1", "I_MPI_PIN_PROCESSOR_LIST=allcores"},
    {"x", WARNING("skipping a variable: I_MPI_PIN_PROCESSOR_LIST needs CPUs*"),
     "I_MPI_PIN_PROCESSOR_LIST=all:map=x"},
    {"x", "bind socket 1\npins", "I_MPI_PIN_PROCESSOR_LIST=1 I_MPI_PIN_DOMAIN=socket"},
    {"-genv OMP_NUM_THREADS 3 -genv I_MPI_PIN_DOMAIN omp:compact x", "bind hwthread 3",
     "I_MPI_PIN_DOMAIN=numa"},
    {"-env I_MPI_PIN_DOMAIN socket x", "bind socket 1", "I_MPI_PIN_DOMAIN=numa"},
    {"x", "bind hwthread 0", "I_MPI_PIN_DOMAIN=auto"},
    {"x", "pins 0-3 4,8", "I_MPI_PIN_DOMAIN=[0x0f,110]"},
    {"x", WARNING("skipping a variable: I_MPI_PIN_DOMAIN needs*"), "I_MPI_PIN_DOMAIN=4:scatter"},
    {"x", "bind none 1", "I_MPI_PIN_DOMAIN=core I_MPI_PIN=off"},
    {"--bind-to numa x", "bind numa 1", "I_MPI_PIN_DOMAIN=core"},
    {"x", "queue", "MPILITE_QUEUE=1"},
    {"x", "!queue", "MPILITE_QUEUE=1 MPILITE_JOB=a123456789"},
    {"--queue -npersocket 1 x", USAGE("under --queue a job's CPUs follow its slots*")},

    /* Rank files. */
    {"-rf f x", "ranks b a b\npins 1:0-2 0,1 ", NULL, "rank 1=a slot=0,1\nrank 2=b\nrank 0=b slot=1:0-2\n"},
    {"--map-by rankfile:file=f -np 1 x", "ranks a\npins 0 1", NULL,
     "\xef\xbb\xbf# c\r\n RANK 0 = a\tSlot = 0 # d\r\n\r\nrank\xc2\xa0"
     "1=b slots=1"},
    {"-host a,joe@b -rf f x : y", "ranks b a\nhosts a:1 joe@b:1", NULL,
     "rank 0=b slot=0\nrank 1=+n0 slot=0:*"},
    {"-rf f -np 2 x", USAGE("'f' has no line for rank 1"), NULL, "rank 0=a slot=0"},
    {"-rf f x", USAGE("f:2: rank 0 is on line 1 too"), NULL, "rank 0=a slot=0\nrank 0=a slot=1"},
    {"-rf f x", USAGE("f:2: rank 2 is listed, but rank 1 is not"), NULL, "rank 0=a slot=0\nrank 2=a slot=1"},
    {"-rf f x", USAGE("f:1: bad slot '0:x'*"), NULL, "rank 0=a slot=0:x"},
    {"-rf f x", USAGE("f:1: bad slot ''*"), NULL, "rank 0=a slot="},
    {"-rf f x", USAGE("f:1: expected slot=CORES after the host, not 'core'"), NULL, "rank 0=a core=1"},
    {"-rf f x", USAGE("f:1: expected a line such as*"), NULL, "a slots=2"},
    {"-rf f x", USAGE("f:1: bad rank '262144'"), NULL, "rank 262144=a slot=0"},
    {"-rf f x", USAGE("f:1: bad host name '-oX'"), NULL, "rank 0=-oX slot=0"},
    {"-rf f x", USAGE("f:1: '+n0' names none of the 0 hosts*"), NULL, "rank 0=+n0 slot=0"},
    {"-host a -rf f x", USAGE("f:1: host 'b' is not one of the job's hosts"), NULL, "rank 0=b slot=0"},
    {"-host a~max_slots=1 -rf f x", USAGE("f:2: max_slots forbids more ranks on a"), NULL,
     "rank 0=a\nrank 1=a"},
    {"-rf f x", USAGE("no ranks in 'f'"), NULL, "# none"},
    {"-rf f x", USAGE("cannot read rank file 'f': No such file or directory")},
    {"-rf f -ppn 2 x", USAGE("a rank file places and binds each rank*")},
    {"-rf f --map-by node x", USAGE("a rank file places and binds each rank*")},
    {"-npersocket 1 -ppn 1 x", USAGE("-ppn cannot be combined with ppr:N:OBJECT")},
    {"--queue --cpu-set 1 x", USAGE("under --queue a job's CPUs follow its slots*")},

    /* Shipping and fetching. */
    {"--no-fetch x", "!fetches\n!fetch 'mpilite-%j'"},
    {"x", "!ship\nfetches\nfetch 'mpilite-%j'\n!clean-cache\n!no-fast-start\ncache-size 2147483648"},
    {"--ship x", "ship\n0 directory ''"},
    {"--ship -wdir d x", "0 directory 'd' given"},
    {"--ship-also a --ship --ship-also b --sysroot s x", "ship-also a b\nsysroot 's'"},
    {"--ship --ship-also '' x", USAGE("--ship-also needs a path, not ''")},
    {"--ship --sysroot '' x", USAGE("--sysroot needs *")},
    {"--ship-also a x", USAGE("--ship-also needs --ship")},
    {"--sysroot s x", USAGE("--sysroot needs --ship")},
    {"--stage . --cache-size 2G x", USAGE("--cache-size needs --ship or --share")},
    {"--ship --cache-size 0 x", "cache-size 0"},
    {"--ship --cache-size 1000 x", "cache-size 1000"},
    {"--ship --cache-size 3k x", "cache-size 3072"},
    {"--ship --cache-size 500MB x", "cache-size 524288000"},
    {"--ship --cache-size 16GiB x", "cache-size 17179869184"},
    {"--ship --cache-size 1.5G x", USAGE("--cache-size needs a size such as 500M or 2G, not '1.5G'")},
    {"--ship --cache-size G x", USAGE("--cache-size needs a size*")},
    {"--ship --cache-size -1 x", USAGE("--cache-size needs a size*")},
    {"--ship --cache-size 99999999999999999999G x", USAGE("--cache-size needs a size*")},
    {"--ship --fetch out/%h/100%% x", "fetches\nfetch 'out/%h/100%%'"},
    {"--stage . --fetch out x", "fetches"},
    {"--fetch out x", USAGE("--fetch needs --stage or --ship*")},
    {"--ship --fetch out.%r x", USAGE("--fetch needs a directory in which each % is followed by h*")},
    {"--ship --fetch out% x", USAGE("--fetch needs a directory in which*")},
    {"--ship --fetch '' x", USAGE("--fetch needs *")},
    {"--clean --cache", "clean-cache"},
    {"--cache", USAGE("--cache needs --clean*")},
    {"--ship --cache x", USAGE("--cache needs --clean*")},
    {"--clean --ship", USAGE("--ship cannot be combined with --clean")},
    {"--clean --cache-size 1G", USAGE("--cache-size cannot be combined with --clean")},
    {"--clean --fetch out", USAGE("--fetch cannot be combined with --clean")},
    {"--jobs --sysroot s", USAGE("--sysroot cannot be combined with --jobs")},
    {"--kill a --cache", USAGE("--cache cannot be combined with --kill")},
    {"--check --ship --fetch out x", "command check\nship"},
    {"--no-fast-start x", "no-fast-start", "MPILITE_FAST_START=1"},
    {"x", "no-fast-start", "MPILITE_FAST_START=0"},
    {"x", "!no-fast-start", "MPILITE_FAST_START=yes"},
    {"x", WARNING("skipping a variable: MPILITE_FAST_START needs 0 or 1, not '2'\n!no-fast-start"),
     "MPILITE_FAST_START=2"},

    /* The remote shell. */
    {"-launcher rsh x", "shell rsh"},
    {"-bootstrap fork -host a,localhost x", "fork ssh\nhosts a:1 localhost:1/local"},
    {"-launcher slurm x", "slurm srun"},
    {"-launcher lsf x", WARNING("-launcher lsf has no effect: using ssh\nshell ssh")},
    {"-launcher manual x", USAGE("-launcher manual is not supported*")},
    {"-launcher-exec docker~exec~~-i~%h x", "shell docker exec -i %h"},
    {"-bootstrap-exec nothing~-x~:~f~-y x", "shell f -y", "PATH=.", ""},
    {"--mca plm_rsh_agent ssh~:~rsh --mca plm_rsh_args -p~22 x", "shell ssh -p 22", "PATH=."},
    {"--prtemca plm_ssh_agent oarsh --prtemca plm_ssh_args -4 x", "shell oarsh -4\n0 env"},
    {"x", "shell ssh -i key", "MPILITE_RSH=ssh~-i~key HYDRA_LAUNCHER=fork HYDRA_LAUNCHER_EXTRA_ARGS=-z"},
    {"-rsh x", "shell rsh", "MPILITE_RSH=other HYDRA_LAUNCHER_EXEC=other"},
    {"-launcher-exec mine x", "shell mine", "MPILITE_RSH=other"},
    {"x", "shell ssh", "MPILITE_RSH="},
    {"-iface ib0 x", "interface 'ib0'\n!name-hosts"},
    {"-iface fd00:1234:5678:9abc::/64 x", "interface 'fd00:1234:5678:9abc::/64'"},
    {"-localhost head -disable-hostname-propagation x", "head 'head'\n!name-hosts"},
    {"--mca oob_tcp_if_include eth1 x", "interface ''\n0 env OMPI_MCA_oob_tcp_if_include=eth1"},
    {"--link tcp --fanout 2 --keep-warm 1.5m x", "link tcp\nfanout 2\nkeep-warm 90"},
    {"--link udp x", USAGE("--link needs auto|ssh|tcp, not 'udp'")},
    {"--fanout 0 x", USAGE("--fanout needs a whole number*")},

    /* Other launchers' variables. */
    {"x", "ranks a", "HYDRA_HOST_FILE=f", "a"},
    {"-v x", "ranks a\nmpilite: hosts come from I_MPI_HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE=f", "a"},
    {"x", WARNING("skipping HYDRA_HOST_FILE: cannot read hostfile 'f'*"), "HYDRA_HOST_FILE=f"},
    {"-v x", "shell rsh -n\nmpilite: using HYDRA_LAUNCHER=rsh",
     "HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXTRA_ARGS=-n"},
    {"-launcher ssh x", "shell /my/ssh", "HYDRA_LAUNCHER_EXEC=/my/ssh"},
    {"x", "shell /my/rsh -n",
     "I_MPI_HYDRA_BOOTSTRAP=rsh I_MPI_HYDRA_BOOTSTRAP_EXEC=/my/rsh I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=-n"},
    {"x", "shell oarsh", "OMPI_MCA_plm_rsh_agent=oarsh"},
    {"x", "shell ssh -x", "LAMRSH=ssh~-x"},
    {"x", "interface 'ib0'", "HYDRA_IFACE=ib0"},
    {"x", "interface 'ib1'\n0 count 2", "I_MPI_HYDRA_IFACE=ib1 I_MPI_PERHOST=2"},
    {"-ppn 3 x", "0 count 3", "I_MPI_PERHOST=allcores"},
    {"x", WARNING("skipping a variable: I_MPI_PERHOST needs a whole number*\n0 count 1"),
     "I_MPI_PERHOST=allcores"},
    {"x", "timeout 5000", "MPIEXEC_TIMEOUT=5 I_MPI_JOB_TIMEOUT=6"},
    {"x", "timeout 6000", "I_MPI_JOB_TIMEOUT=6"},
    {"--timeout 0 x", "timeout 0", "MPIEXEC_TIMEOUT=5"},

    {"-np 2 x", "ranks a b", "OMPI_MCA_orte_default_hostfile=f", "a\nb"},
    {"--prtemca prte_default_dash_host a,b x", "ranks a b"},
    {"--mca mca_base_env_list A=1;B;C=3 -x C=4 x",
     "0 env B=2 OMPI_MCA_mca_base_env_list=A=1;B;C=3 A=1 B=2 C=3 C=4", "B=2"},
    {"-genvnone x", "0 bare A=1;2 B=3",
     "OMPI_MCA_mca_base_env_list=A=1;2:B=3 OMPI_MCA_mca_base_env_list_delimiter=:"},
    {"x", "shell ssh", "HYDRA_BOOTSTRAP=ssh SLURM_NODELIST=a"},
    {"--mca plm rsh x", "shell ssh", "SLURM_NODELIST=a"},
    {"-bootstrap-exec-args -p~22 x", "shell ssh -p 22"},
    {"x", "slurm srun --external-launcher", "MPILITE_RSH=srun HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher"},
    {"x", "shell ssh", "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher"},
    {"-host a:2,b:2 x", "ranks a b a b\nbind core 1",
     "PRTE_MCA_rmaps_default_mapping_policy=node OMPI_MCA_hwloc_base_binding_policy=core"},
    {"-host a:2,b:2 --map-by slot x", "ranks a a b b", "OMPI_MCA_rmaps_base_mapping_policy=node"},
    {"--mca rmaps_base_mapping_policy dist x",
     WARNING("skipping a setting: --mca rmaps_base_mapping_policy dist is not supported*")},
    {"--mca orte_abort_on_non_zero_status 0 --mca plm_rsh_no_tree_spawn 1 x",
     "on-failure continue\nfanout 65536"},
    {"--mca orte_fork_agent valgrind x", WARNING("--mca orte_fork_agent has no effect: put the tool*")},
    {"--mca btl_base_verbose 9 --mca pml_ucx_priority 1 -v x", "verbose"},
    {"x", "0 runs <x>", "OMPI_MCA_orte_hnp_uri=1 PMIX_RANK=0"},
    {"x", "0 bare", "HYDRA_ENV=none"},
    {"--display map,bind --runtime-options donotlaunch,timeout=3,recoverable x",
     "show-map\nreport-bindings\ndry-run\ntimeout 3000\non-failure continue"},
    {"--display topo x", WARNING("--display topo has no effect*")},
    {"-debug --debug-devel --initial-errhandler return x",
     "verbose\n0 env OMPI_MCA_mpi_initial_errhandler=return"},
    {"--prefix /o x", "0 env PATH=/p PATH=/o/bin:/p LD_LIBRARY_PATH=/o/lib", "PATH=/p"},
    {"-host a:3 -usize 9 -usize SYSTEM x", "universe 3"},
    {"-usize INFINITE x", "universe 0"},
    {"/bin/mpirun --version", "It accepts the options of Open MPI*"},
    {"--nonsense x", USAGE("unknown option '--nonsense'; mpilite --help all*")},

    /* Times and failures. */
    {"--grace 0 --node-timeout .5s --start-timeout 2m --timeout 1.5h x",
     "grace 0\nnode-timeout 500\nstart-timeout 120000\ntimeout 5400000"},
    {"--timeout 100d --grace 0.0001 x", "timeout 8640000000\ngrace 1"},
    {"--timeout -1 x", "timeout 0"},
    {"--timeout 1:30 x", USAGE("--timeout needs a time*")},
    {"--timeout 99999999999999999999 x", USAGE("--timeout needs a time*")},
    {"--grace . x", USAGE("--grace needs a time*")},
    {"--grace 5ms x", USAGE("--grace needs a time*")},
    {"--grace 50d x", USAGE("--grace needs a time of at most 24d, not '50d'")},
    {"--node-timeout 0 x", USAGE("--node-timeout needs a time above 0, not '0'")},
    {"--on-failure restart --restarts 0 x", "on-failure restart\nrestarts 0\nfanout 65536"},
    {"--on-failure continue --fanout 4 x", "on-failure continue\nfanout 4"},
    {"--restarts 2 x", USAGE("--restarts needs --on-failure restart")},
    {"-disable-auto-cleanup x", "on-failure continue\nfanout 65536"},
    {"--enable-recovery x", "on-failure continue"},
    {"--with-ft ulfm x", "on-failure continue"},

    /* Information. */
    {"--name sim --events e --report-pid - --keep-orphans x",
     "name 'sim'\nevents 'e'\nreport-pid '-'\nkeep-orphans"},
    {"--name 123 x", USAGE("--name needs a name that cannot be taken*")},
    {"--name all x", USAGE("--name needs a name that cannot be taken*")},
    {"--name a\tb x", USAGE("--name needs printable text*")},
    {"-show --json x", "dry-run\njson"},
    {"--do-not-launch x", "dry-run"},
    {"--display-map --display-allocation -print-rank-map x", "show-map\n!dry-run"},
    {"--json x", USAGE("--json is for*")},
    {"-h --nonsense", "command none\nUsage: mpilite *"},
    {"-V", "command none\nmpilite " VERSION},
    {"-info", "command none\nmpilite " VERSION "\nLimits: *"},
    {"--completion bash", "            --link) how=(-W 'auto ssh tcp') left=1 ;;\n!            -gdb)*"},
    {"--completion zsh", "#compdef mpilite\n    '*-l[put \\[RANK\\] before each line]' \\"},
    {"--completion fish", "complete -c mpilite -l report-bindings -d 'show each rank\\'s CPUs and GPUs' "},
    {"--completion tcsh", USAGE("--completion needs bash|zsh|fish, not 'tcsh'")},
    {"-print-all-exitcodes -usize 9 x", "exit-codes\nuniverse 9"},
    {"-host a:2,b:3 -np 1 x", "universe 5"},
    {"-host a -np 4 x", "universe 4"},
    {"-soft 1:4 -n 3 x", "0 count 3"},
    {"-soft 1:4 x", USAGE("-soft is not supported: give the count with -n N")},
    {"--verbose --quiet -membind x y", "quiet\nverbose"},
    {"-v -legacy x", "mpilite: ignoring -legacy"},

    /* Commands. */
    {"--jobs --json", "command jobs\njson\nhosts",
     "MPILITE_HOSTFILE=nothing SLURM_NODELIST=[ HYDRA_LAUNCHER=x"},
    {"--ps 12", "command ps\njob '12'"},
    {"--stacks a", "command stacks"},
    {"--suspend a", "command suspend"},
    {"--resume a", "command resume"},
    {"-v --kill all", "command kill\njob 'all'"},
    {"--signal sigterm a", "command signal\nsignal 15\njob 'a'"},
    {"--signal NONE a", USAGE("--signal needs a signal*")},
    {"--signal TERM", USAGE("--signal needs SIG JOB")},
    {"--ps --json", "command ps\njson\n!job*"},
    {"--kill --json", USAGE("--kill needs a job's id*")},
    {"--help all",
     " -rankmap \n        is refused: use --rankfile FILE\n --no-fast-start, MPILITE_FAST_START=0 "},
    {"--kill a b", USAGE("--kill takes no program (found 'b')")},
    {"--kill a --dry-run", USAGE("--dry-run cannot be combined with --kill")},
    {"--jobs --kill a", USAGE("--kill cannot be combined with --jobs")},
    {"--clean --dry-run", "command clean\nhosts localhost:1/local\n!0 runs*"},
    {"--clean -host a,b", "hosts a:1 b:1"},
    {"--clean -hosts a -host b", "hosts a:1 b:1"},
    {"--check -hosts a,c -host b~max_slots=2,^c,a,b~max_slots=1", "hosts a:2 b:3/max=3"},
    {"--check -host a:mlx5_0", WARNING("-host: the adapter 'mlx5_0' has no effect")},
    {"--clean -hosts n[1-65536] -host m", USAGE("more than 65536 hosts")},
    {"--clean x", USAGE("--clean takes no program*")},
    {"--check -f f", "command check\nhosts a:1 b:2\n!0 runs*", NULL, "a\nb:2"},
    {"--check -f f -host b ./x", "hosts b:2\n0 runs <./x>", NULL, "a\nb:2"},
    {"--check --dry-run", USAGE("--dry-run cannot be combined with --check*")},
};

/* Written out again here, so that an option which drops out of the table is missed. */
static const struct {
    const char *names, *values, *expected;
} families[] = {
    {"--oversubscribe -export -export-all --allow-run-as-root --noprefix --hetero-nodes -disable-x "
     "-enable-auto-cleanup "
     "-enable-hostname-propagation -cleanup -silent-abort -legacy -fastssh -O -w -ger -nger -c2c -lamd -sigs "
     "-nsigs -toff -byslot",
     "", "0 runs <x>"},
    {"--prefix -demux -topolib", "v", "0 runs <x>"},
    {"--tune -am -membind -cpu-bind -order-nodes -arch --tmpdir -rmk -memory-alloc-kinds", "v",
     "0 runs <x>\n" WARNING("NAME has no effect: *")},
    {"-nx -ordered-output", "", WARNING("NAME has no effect: *")},
    {"-gdb -tv -xterm -gtool -aps -enable-x -nameserver --ompi-server --dvm -sg -paramfile -nw -D -rankmap",
     "", USAGE("NAME is not supported: *")},
    {"--preload-binary --preload-files", "", USAGE("NAME is not supported: use --stage*")},
    {"--continuous --max-restarts", "",
     USAGE("NAME is not supported: use --on-failure restart with --restarts*")},
};

static char *manual;

START_TEST(reads_case)
{
    check_case(&cases[_i]);
}
END_TEST

START_TEST(treats_family_alike)
{
    struct strings names = words_of(families[_i].names);
    const char *pattern = families[_i].expected, *mark = strstr(pattern, "NAME");
    for (uint32_t i = 0; i < names.count; i++) {
        char *words = text_format("%s %s x", names.items[i], families[_i].values);
        char *expected =
            mark ? text_format("%.*s%s%s", (int)(mark - pattern), pattern, names.items[i], mark + 4)
                 : text_copy(pattern);
        check_case(&(struct plan_case){words, expected});
        free(words);
        free(expected);
    }
    strings_free(&names);
}
END_TEST

START_TEST(program_wins_over_location)
{
    write_file("N", "", 0);
    check_case(&(struct plan_case){"N x", "0 runs <N> <x>"});
}
END_TEST

START_TEST(each_program_has_its_own_hostfile)
{
    write_file("g", "c\nd:2", 5);
    check_case(&(struct plan_case){"-f f -np 1 x : -np 2 y : -f g -np 1 z : -host d -np 1 w",
                                   "ranks a b a c d", NULL, "a\nb"});
}
END_TEST

START_TEST(universe_without_hosts_is_this_hosts_cpus)
{
    char *expected = text_format("universe %u", cpuset_count_own());
    check_case(&(struct plan_case){"x", expected});
    free(expected);
}
END_TEST

START_TEST(names_removed_directory)
{
    ck_assert(rmdir(sandbox) == 0);
    check_case(&(struct plan_case){"x", USAGE("cannot use the current directory: it has been removed*")});
    check_case(&(struct plan_case){"-wdir /w x", "0 directory '/w' given"});
}
END_TEST

START_TEST(refuses_more_than_a_frame)
{
    struct buffer words = {0};
    char *env = text_format("BIG=%0100000d", 0);
    for (int i = 0; i < 200; i++)
        put_text(&words, i ? " : x" : "x");
    check_case(&(struct plan_case){buffer_text(&words),
                                   USAGE("the programs' arguments and variables come to more*"), env});
    buffer_free(&words);
    free(env);
}
END_TEST

START_TEST(help_fits_a_screen)
{
    struct buffer printed = {0};
    struct strings lines = {0};
    struct plan plan;
    ck_assert(read_plan(&plan, "mpilite --help", NULL, &printed));
    strings_split(&lines, buffer_text(&printed), "\n");
    ck_assert(lines.count > 20 && lines.count <= 38);
    for (uint32_t i = 0; i < lines.count; i++)
        ck_assert_uint_lt(strlen(lines.items[i]), 80);
    strings_free(&lines);
    buffer_free(&printed);
    plan_free(&plan);
}
END_TEST

static bool manual_has(const char *name)
{
    char *macro = text_format("Fl %s", name + 1);
    const char *at = manual;
    while ((at = strstr(at, macro)) && !strchr(" \n", at[strlen(macro)]))
        at++;
    free(macro);
    return at;
}

START_TEST(each_spelling_is_unique_and_documented)
{
    ck_assert_msg(manual, "docs/mpilite.1 is not there: run from the top of the source tree");
    for (const struct option *option = options; option < options + option_count; option++) {
        struct strings names = option_spellings(option);
        for (uint32_t i = 0; i < names.count; i++) {
            const char *name = names.items[i];
            ck_assert_msg(option_find(name, strlen(name)) == option, "%s is in the table twice", name);
            ck_assert_msg(manual_has(name) || !option_is_taken(option), "%s is not in the man page", name);
        }
        strings_free(&names);
    }
}
END_TEST

int main(void)
{
    struct buffer page = {0};
    if (file_read("docs/mpilite.1", &page, 1 << 20))
        manual = buffer_text(&page);
    Suite *suite = suite_create("options");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, reads_case, 0, COUNT(cases));
    tcase_add_loop_test(tests, treats_family_alike, 0, COUNT(families));
    tcase_add_test(tests, program_wins_over_location);
    tcase_add_test(tests, each_program_has_its_own_hostfile);
    tcase_add_test(tests, universe_without_hosts_is_this_hosts_cpus);
    tcase_add_test(tests, names_removed_directory);
    tcase_add_test(tests, refuses_more_than_a_frame);
    tcase_add_test(tests, help_fits_a_screen);
    tcase_add_test(tests, each_spelling_is_unique_and_documented);
    int status = run_suite(suite);
    buffer_free(&page);
    return status;
}
