/* PMI-1 and PMI-2 as clients speak them. The dialogues follow ones recorded with Intel MPI and libpmi2. */
#include "tests/unit/service_suite.h"

#define INIT "cmd=init pmi_version=1 pmi_subversion=1\n"
#define WELCOME "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n"

static struct peer *a, *b;

static void begin(const char *layout)
{
    tree_create(3, 1, false);
    tree_start(tree_layout(layout));
    a = peer_open(CLIENT_PMI, 0);
    b = peer_open(CLIENT_PMI, tree.proc_count - 1);
}

static void init2(struct peer *peer)
{
    ASK(peer, "cmd=init pmi_version=2 pmi_subversion=0\n",
        "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
    tree_told();
}

/* As libpmi2 sends it, or with a negative width as MVAPICH does. The reply is without its length. */
static const char *ask2(struct peer *peer, int width, const char *text)
{
    char *request = text_format("%*zu%s", -width, strlen(text), text);
    const char *reply = peer_ask(peer, request);
    free(request);
    ck_assert(!*reply || strtoul(reply, NULL, 10) == strlen(reply) - 6);
    return *reply ? reply + 6 : reply;
}

#define ASK2(peer, request, reply) ck_assert_str_eq(ask2(peer, 6, request), reply)

START_TEST(start_to_finish)
{
    begin("12");
    ck_assert(!service_unfinished(service_of(1), 0));
    ASK(a, INIT, WELCOME);
    ASK(a, "cmd=get_maxes\n", "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n");
    ASK(a, "cmd=get_appnum\n", "cmd=appnum rc=0 appnum=0\n");
    ASK(b, "cmd=get_appnum\n", "cmd=appnum rc=0 appnum=1\n");
    ASK(a, "cmd=get_my_kvsname\n", "cmd=my_kvsname rc=0 kvsname=mpilite_j_0\n");
    ASK(a, "cmd=get_universe_size\n", "cmd=universe_size rc=0 size=8\n");
    ASK(a, "cmd=get kvsname=mpilite_j_0 key=PMI_process_mapping\n",
        "cmd=get_result rc=0 value=(vector,(0,2,1))\n");
    ASK(a, "cmd=put kvsname=mpilite_j_0 key=bc-0 value=old\n", "cmd=put_result rc=0\n");
    ASK(a, "key=bc-0  cmd=put extra=1 value=segments=9 key=x\n", "cmd=put_result rc=0\n");
    ASK(b, "cmd=get kvsname=mpilite_j_0 key=bc-0\n", "cmd=get_result rc=1 msg=not_found\n");
    ASK(a, "cmd=barrier_in\n", "");
    ASK(b, "cmd=barrier_in\n", "cmd=barrier_out rc=0\n");
    HEARD(a, "cmd=barrier_out rc=0\n");
    ASK(b, "cmd=get kvsname=mpilite_j_0 key=bc-0\n", "cmd=get_result rc=0 value=segments=9 key=x\n");
    ASK(b, "cmd=get kvsname=other key=bc-0\n", "cmd=get_result rc=1 msg=not_found\n");
    ck_assert(service_unfinished(service_of(1), 0));
    ASK(a, "cmd=finalize\n", "cmd=finalize_ack rc=0\n");
    ck_assert(!service_unfinished(service_of(1), 0));
    ASK(a, INIT, WELCOME);
    ck_assert(service_unfinished(service_of(1), 0));
}
END_TEST

START_TEST(requests_may_come_in_any_pieces)
{
    static const char text[] =
        "cmd=init pmi_version=2\n14    cmd=job-getid;cmd=init pmi_version=1\ncmd=get_appnum\n";
    for (size_t cut = 0; cut < sizeof text; cut++) {
        begin("1");
        peer_send(a, text, cut);
        ck_assert_ptr_null(a->error);
        ASK(a, text + cut,
            "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n"
            "    46cmd=job-getid-response;jobid=mpilite_j_0;rc=0;" WELCOME "cmd=appnum rc=0 appnum=0\n");
        tree_destroy();
    }
}
END_TEST

START_TEST(shared_memory_files_are_noticed)
{
    begin("21");
    ASK(b, INIT INIT, WELCOME WELCOME);
    uint32_t hash = text_hash("mpilite_j_0", strlen("mpilite_j_0")),
             later = text_hash("mpilite_j_0-1", strlen("mpilite_j_0-1"));
#define BOTH "litter /dev/shm/mpich_shm_%x_1 on 1\nlitter /dev/shm/mpich_vci_%x_1 on 1\n"
    char *names = text_format(BOTH BOTH, hash, hash, later, later);
    TOLD(names);
    free(names);
    peer_ask(a, "cmd=put key=-bcast-1-0 value=2F6465762F73686D2F496E74656C5F4D50495F334A75463847\n"
                "cmd=put key=sharedFilename[0] value=/dev/shm/mpich_shar_tmpAbC123\n"
                "cmd=put key=again value=/dev/shm/mpich_shar_tmpAbC123\n"
                "cmd=put key=foreign value=/dev/shm/precious\n"
                "cmd=put key=escape value=/dev/shm/Intel_MPI_x/../../../precious\n");
    TOLD("litter /dev/shm/Intel_MPI_3JuF8G on 2\nlitter /dev/shm/mpich_shar_tmpAbC123 on 2\n");
}
END_TEST

START_TEST(names_are_seen_at_once_everywhere)
{
    begin("12");
    ASK(b, "cmd=lookup_name service=a b\n", "cmd=lookup_result rc=1 msg=not_found\n");
    ASK(a, "cmd=publish_name service=a b port=x;y\n", "cmd=publish_result rc=0\n");
    ASK(b, "cmd=publish_name service=a b port=z\n", "cmd=publish_result rc=1 msg=taken\n");
    ASK(b, "cmd=lookup_name service=a b\n", "cmd=lookup_result rc=0 port=x;y\n");
    init2(b);
    ASK2(b, "cmd=name-lookup;name=a b;", "cmd=name-lookup-response;port=x;;y;value=x;;y;found=TRUE;rc=0;");
    ASK2(b, "cmd=name-unpublish;name=a b;", "cmd=name-unpublish-response;rc=0;");
    ASK2(b, "cmd=name-lookup;name=a b;", "cmd=name-lookup-response;found=FALSE;rc=1;errmsg=not found;");
    ASK(a, "cmd=unpublish_name service=a b\n", "cmd=unpublish_result rc=1 msg=failed\n");
    ASK2(b, "cmd=name-publish;name=n;port=two\nlines;", "cmd=name-publish-response;rc=0;");
    ASK(a, "cmd=lookup_name service=n\n", "cmd=lookup_result rc=1 msg=not_found\n");
}
END_TEST

START_TEST(abort_gets_no_reply)
{
    begin("12");
    ASK(a, "cmd=abort exitcode=874134799 message=any text=here\ncmd=abort exitcode=-3\n", "");
    TOLD("abort 0 874134799 any text=here\nabort 0 -3 \n");
    init2(b);
    ASK(b, "39    cmd=abort;isworld=TRUE;msg=bad;; thing;", "");
    TOLD("abort 1 1 bad; thing\n");
}
END_TEST

START_TEST(spawn_makes_one_world)
{
    begin("12");
    ASK(b,
        "mcmd=spawn\nnprocs=1\nexecname=./worker\ntotspawns=2\nspawnssofar=1\nargcnt=3\narg1=\narg2=a "
        "b=c\\d;e\n"
        "arg3=two\nlines\npreput_num=1\npreput_key_0=PORT\npreput_val_0=tag#0$\ninfo_num=3\ninfo_key_0=wdir\n"
        "info_val_0=/tmp\ninfo_key_1=host\ninfo_val_1=n2\ninfo_key_2=path\ninfo_val_2=/opt\nendcmd\n",
        "");
    TOLD("");
    ASK(b,
        "mcmd=spawn\nnprocs=2\nexecname=other\ntotspawns=2\nspawnssofar=2\narg1=child\nargcnt=1\npreput_num="
        "1\n"
        "preput_key_0=PORT\npreput_val_0=tag#0$\ninfo_num=0\nendcmd\n",
        "");
    TOLD("spawn 1 preput[PORT] preput[tag#0$] : 1 host[n2] wdir[/tmp] path[/opt] [./worker] [] [a b=c\\d;e] "
         "[two\nlines] : 2 host[] cwd[] path[] [other] [child]\n");
    struct world *world = tree_layout("011");
    world->parent = 1;
    strings_split(&world->preput, "PORT tag#0$", " ");
    tree_start(world);
    service_spawned(service_of(2), tree.ticket, 1);
    HEARD(b, "cmd=spawn_result rc=0\n");
    struct peer *child = peer_open(CLIENT_PMI, 4);
    ASK(child, "cmd=get kvsname=mpilite_j_1 key=PORT\n", "cmd=get_result rc=0 value=tag#0$\n");
    ASK(a, "cmd=get kvsname=mpilite_j_0 key=PORT\n", "cmd=get_result rc=1 msg=not_found\n");
    init2(child);
    ASK2(child, "cmd=fullinit;",
         "cmd=fullinit-response;pmi-version=2;pmi-subversion=0;rank=2;size=3;appnum=1;debugged=FALSE;"
         "pmiverbose=FALSE;spawner-jobid=mpilite_j_0;rc=0;");
}
END_TEST

START_TEST(spawn_can_fail)
{
    begin("1");
    ASK(a, "mcmd=spawn\nnprocs=0\nexecname=x\nendcmd\n", "cmd=spawn_result rc=1 msg=failed\n");
    ASK(a, "mcmd=spawn\nnprocs=1\nendcmd\n", "cmd=spawn_result rc=1 msg=failed\n");
    init2(a);
    for (uint32_t world = 0; world < 2; world++) {
        ASK2(a,
             "cmd=spawn;ncmds=2;preputcount=1;ppkey0=K;ppval0=V;subcmd=x;maxprocs=2;argc=1;argv0=-v;"
             "infokeycount=1;"
             "infokey0=host;infoval0=h;subcmd=y;maxprocs=1;argc=0;infokeycount=0;",
             "");
        TOLD("spawn 0 preput[K] preput[V] : 2 host[h] cwd[] path[] [x] [-v] : 1 host[] cwd[] path[] [y]\n");
        service_spawned(service_of(1), tree.ticket, world);
        HEARD(a, world ? "    42cmd=spawn-response;jobid=mpilite_j_1;rc=0;"
                       : "    38cmd=spawn-response;rc=1;errmsg=failed;");
    }
}
END_TEST

START_TEST(second_version)
{
    begin("12");
    init2(a);
    init2(b);
    ASK(a, "38    cmd=fullinit;pmirank=0;threaded=FALSE;",
        "   113cmd=fullinit-response;pmi-version=2;pmi-subversion=0;rank=0;size=2;appnum=0;debugged=FALSE;"
        "pmiverbose=FALSE;rc=0;");
    ASK(a, "34    cmd=kvs-put;key=k0;value=a;;b c=d;", "    26cmd=kvs-put-response;rc=0;");
    ck_assert_str_eq(ask2(b, -6, "cmd=kvs-put;key=k1;value=e;f;"), "cmd=kvs-put-response;rc=0;");
    ASK2(b, "cmd=kvs-fence;thrid=7;", "");
    ASK(a, "14    cmd=kvs-fence;", "    28cmd=kvs-fence-response;rc=0;");
    HEARD(b, "    36cmd=kvs-fence-response;thrid=7;rc=0;");
    ASK2(a, "cmd=kvs-get;jobid=mpilite_j_0;srcid=-1;key=k1;",
         "cmd=kvs-get-response;found=TRUE;value=e;;f;rc=0;");
    ck_assert_str_eq(ask2(b, -6, "cmd=kvs-get;key=k0;"),
                     "cmd=kvs-get-response;found=TRUE;value=a;b c=d;rc=0;");
    ASK(a, "35    cmd=kvs-get;jobid=;srcid=-1;key=zz;", "    38cmd=kvs-get-response;found=FALSE;rc=0;");
    ASK2(a, "cmd=info-getjobattr;key=universeSize;", "cmd=info-getjobattr-response;found=TRUE;value=8;rc=0;");
    ASK2(a, "cmd=info-getjobattr;key=PMI_process_mapping;",
         "cmd=info-getjobattr-response;found=TRUE;value=(vector,(0,2,1));rc=0;");
}
END_TEST

START_TEST(node_attributes_belong_to_one_node_and_one_program)
{
    begin("121");
    struct peer *far = peer_open(CLIENT_PMI, 1);
    for (int program = 0; program < 2; program++) {
        init2(a);
        init2(b);
        ASK2(b, "cmd=info-getnodeattr;key=k;wait=FALSE;", "cmd=info-getnodeattr-response;found=FALSE;rc=0;");
        ASK2(b, "cmd=info-getnodeattr;key=k;wait=TRUE;", "");
        ck_assert(service_waiting(service_of(1)));
        ASK2(a, "cmd=info-putnodeattr;key=k;value=v;", "cmd=info-putnodeattr-response;rc=0;");
        HEARD(b, "    54cmd=info-getnodeattr-response;found=TRUE;value=v;rc=0;");
        ck_assert(!service_waiting(service_of(1)));
        ASK2(a, "cmd=finalize;", "cmd=finalize-response;rc=0;");
        ASK2(b, "cmd=finalize;", "cmd=finalize-response;rc=0;");
    }
    init2(far);
    ASK2(far, "cmd=info-getnodeattr;key=k;", "cmd=info-getnodeattr-response;found=FALSE;rc=0;");
}
END_TEST

START_TEST(unknown_commands_get_an_error)
{
    begin("1");
    ASK(a, "cmd=dance value=private\n", "cmd=error rc=1 msg=unknown_command\n");
    TOLD("log 0 unknown PMI-1 command 'dance'\n");
    init2(a);
    ASK2(a, "cmd=ring;value=private;", "cmd=ring-response;rc=1;errmsg=unknown command;");
    TOLD("log 0 unknown PMI-2 command 'ring'\n");
    ck_assert_ptr_null(a->error);
}
END_TEST

/* Each is sent again and again, after an init of that version, until the connection ends. */
static const struct {
    int version;
    const char *first, *more, *reason;
} abuses[] = {
    {1, "hello\n", "", "no command"},
    {1, "cmd=put value=", "xxxxxxxxxxxxxxxx", "longer than 64 KiB"},
    {1, "mcmd=spawn\n", "arg1=xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\n", "longer than 1 MiB"},
    {1, "", "cmd=barrier_in\n", "too many requests"},
    {2, "999999", "", "above 64 KiB"},
    {2, "-1    ", "", "no length"},
    {2, "1 2   ", "", "no length"},
    {2, "4     a=b;", "", "no command"},
    {2, "", "37    cmd=info-getnodeattr;key=k;wait=TRUE;", "too many requests"},
};

START_TEST(bad_requests_end_only_their_connection)
{
    begin("11");
    if (abuses[_i].version == 2)
        init2(a);
    peer_ask(a, abuses[_i].first);
    for (int i = 0; i < 100000 && !a->error; i++)
        peer_ask(a, abuses[_i].more);
    ck_assert_ptr_nonnull(a->error);
    ck_assert_ptr_nonnull(strstr(a->error, abuses[_i].reason));
    peer_close(a);
    ck_assert(!service_waiting(service_of(1)));
    ASK(b, INIT, WELCOME);
    peer_send(b, "cmd=get\0\n", 9);
    ck_assert_str_eq(b->error, "a PMI-1 request is not text");
}
END_TEST

START_TEST(a_rank_may_store_only_so_much)
{
    begin("11");
    int puts = 0;
    for (; puts < 1000 && !a->error; puts++) {
        char *same = text_format("cmd=put key=same value=%060000d\n", puts);
        char *other = text_format("cmd=put key=%d value=%060000d\n", puts, 0);
        ASK(b, same, "cmd=put_result rc=0\n");
        peer_ask(a, other);
        free(same);
        free(other);
    }
    ck_assert_int_eq(puts, 280);
    ck_assert_ptr_nonnull(strstr(a->error, "16 MiB"));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("pmi");
    tcase_add_test(tests, start_to_finish);
    tcase_add_test(tests, requests_may_come_in_any_pieces);
    tcase_add_test(tests, shared_memory_files_are_noticed);
    tcase_add_test(tests, names_are_seen_at_once_everywhere);
    tcase_add_test(tests, abort_gets_no_reply);
    tcase_add_test(tests, spawn_makes_one_world);
    tcase_add_test(tests, spawn_can_fail);
    tcase_add_test(tests, second_version);
    tcase_add_test(tests, node_attributes_belong_to_one_node_and_one_program);
    tcase_add_test(tests, unknown_commands_get_an_error);
    tcase_add_loop_test(tests, bad_requests_end_only_their_connection, 0, COUNT(abuses));
    tcase_add_test(tests, a_rank_may_store_only_so_much);
    return run_case("pmi", tests);
}
