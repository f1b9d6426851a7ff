/*
 * The PMIx server. Messages are written as words: hexadecimal bytes, 'a string, `.` for the count of a
 * field of one, #N for a SIZE and [N for the start of a list. The layouts are those of libpmix 5.0.8.
 */
#include "pmi/core/internal.h"
#include "tests/unit/service_suite.h"

#define OK ". 00000000 "
#define NOT_FOUND ". ffffffd2 "
#define BAD_PARAMETER ". ffffffe5 "
#define ALL " fffffffe "
#define RANK(n) " '" FIRST " 0000000" #n " "
#define FLAG(key) " '" key " 00000000 0001 01 "
#define TEXT(key, value) " '" key " 00000000 0003 '" value " "
#define FENCE ". 03 [1 '" FIRST ALL "[1" FLAG("pmix.collect")
#define COMMIT(near, far) ". 02 . 01 . 01 #12 'k 00000002 " near " . 02 . 01 #12 'k 00000002 " far
#define GET(n, options, key) ". 04 . '" FIRST " . 0000000" #n " " options " . '" key
#define BLOB(n, data) OK ". #67 ." RANK(n) "'k 00000002 " data
#define LOOKUP(options) ". 07 . 00000000 . #1 . 'svc " options
#define PUBLISH_ONCE(value) ". 06 . 00000000 [2" TEXT("svc", value) "'pmix.persist 00000000 001e 01"
#define FOUND(n, value) OK "[1" RANK(n) "'svc 0003 '" value
#define REGISTER ". 0d [3 ffffff38 fffffe6e fffffff9 [0"
#define DEATH(n) ". 0c . fffffff9 . 'mpilite 00000000 [1 'pmix.evproc 00000000 0016" RANK(n)
#define SPAWN                                                                                                \
    ". 09 [1" TEXT(                                                                                          \
        "pmix.host",                                                                                         \
        "all") "[2 './a 0009 00000002 'a 'x 00000006 'OMPI_PARENT_PORT=7 'PMIX_RANK=0 "                      \
               "'OMPI_MCA_mpilite_set=OMPI_MCA_btl_sm_backing_directory:f5c9b68c "                           \
               "'PMIX_MCA_x=1 'OMPI_MCA_btl_sm_backing_directory=/s 'OMPI_MCA_pml=ob1 '/home 0009 00000002 " \
               "#1" TEXT("pmix.wdir", "/home") "'b 0009 00000000 00000000 '/home 0009 00000001 #2" TEXT(     \
                   "pmix.wdir", "/w") TEXT("pmix.host", "n2")

static struct peer *ranks[8];

static struct buffer encode(const char *text)
{
    struct buffer bytes = {0};
    struct strings words = {0};
    strings_split(&words, text, " ");
    for (uint32_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        uint32_t number = (uint32_t)strtoul(word + 1, NULL, 10);
        if (*word == '.' || *word == '[')
            put_u32(&bytes, 1);
        if (*word == '#' || *word == '[') {
            put_u16(&bytes, 15);
            put_u64(&bytes, number);
        }
        if (*word == '[' && number)
            put_u32(&bytes, number);
        if (*word == '\'')
            put_string(&bytes, word + 1);
        for (; !strchr(".[#'", *word); word += 2)
            put_u8(&bytes, (uint8_t)strtoul((char[]){word[0], word[1], '\0'}, NULL, 16));
    }
    strings_free(&words);
    return bytes;
}

static void say(struct peer *peer, const char *text)
{
    struct buffer body = encode(text);
    peer_frame(peer, 100, reader_of(body.data, body.size));
    buffer_free(&body);
}

/* Whether the next message has this tag and body; "" for none at all. */
static bool got(struct peer *peer, uint32_t tag, const char *text)
{
    if (!*text)
        return !peer->output.size;
    struct reader output = reader_of(peer->output.data, peer->output.size);
    struct reader header = get_raw(&output, PMIX_HEADER);
    bool same = get_u64(&header) == tag;
    struct reader body = get_raw(&output, get_u32(&header));
    struct buffer wanted = encode(text);
    same = same && wanted.size && body.size == wanted.size && memcmp(body.data, wanted.data, body.size) == 0;
    buffer_free(&wanted);
    buffer_consume(&peer->output, peer->output.size - output.size);
    return same;
}

#define GOT(peer, reply) ck_assert_msg(got(peer, 100, reply), "not the reply %s", reply)
#define EVENT(peer, event) ck_assert_msg(got(peer, 0, event), "not the event %s", event)
#define CALL(peer, request, reply)                                                                           \
    do {                                                                                                     \
        say(peer, request);                                                                                  \
        GOT(peer, reply);                                                                                    \
    } while (0)

static bool holds(const struct buffer *bytes, const char *text)
{
    struct buffer wanted = encode(text);
    bool found = bytes->size && wanted.size && memmem(bytes->data, bytes->size, wanted.data, wanted.size);
    buffer_free(&wanted);
    return found;
}

static void begin(const char *layout)
{
    tree_create(4, 2, true); /* 3 is below 1 */
    tree_start(tree_layout(layout));
    for (uint32_t i = 0; i < tree.proc_count; i++)
        ranks[i] = peer_connect(i, "5.0.8");
}

static void fence_all(void)
{
    for (uint32_t i = 0; i < tree.proc_count; i++)
        say(ranks[i], FENCE);
    for (uint32_t i = 0; i < tree.proc_count; i++)
        GOT(ranks[i], OK);
}

static bool admitted(const char *namespace, uint32_t rank)
{
    struct peer *peer = peer_open(CLIENT_PMIX, 0);
    peer_greet(peer, namespace, rank, "4.2.2rc2");
    uint32_t proc = 99;
    bool known = client_proc(peer->client, &proc);
    ck_assert(known ? proc == rank && !peer->error : peer->error && !strstr(peer->error, SECRET));
    ck_assert_uint_eq(peer->output.size, known ? 8 : 4);
    ck_assert(holds(&peer->output, known ? "00000000 00000000" : "fffffff4"));
    return known;
}

START_TEST(only_live_ranks_of_this_node_connect_once_each)
{
    tree_create(3, 2, false);
    tree_start(tree_layout("112"));
    tree_gone(1);
    ck_assert(!admitted("mpilite-00112233445566778899aabbccddeefe@1", 0));
    ck_assert(!admitted("mpilite-0011@1", 0));
    ck_assert(!admitted("mpilite-" SECRET "@0", 0));
    ck_assert(!admitted(SECOND, 0));
    for (uint32_t rank = 1; rank < 4; rank++)
        ck_assert(!admitted(FIRST, rank));
    ck_assert(!service_unfinished(service_of(1), 0));
    ck_assert(admitted(FIRST, 0));
    struct peer *first = tree.peers;
    peer_heard(first);
    ck_assert(!admitted(FIRST, 0));
    CALL(first, ". 05", OK);
    ck_assert(!service_unfinished(service_of(1), 0));
    ck_assert(admitted(FIRST, 0));
    struct peer *second = tree.peers;
    peer_close(first);
    ck_assert(!admitted(FIRST, 0));
    peer_close(second);
    ck_assert(service_unfinished(service_of(1), 0));
    ck_assert(admitted(FIRST, 0));
}
END_TEST

START_TEST(a_32_bit_client_has_no_padding)
{
    static const char hello[] = "native\0\0\0\0\0\0" FIRST "\0\0\0\0\0"
                                "4.2.2";
    static const char finalize[] = "\0\0\0\0\0\0\0d\0\0\0\5\0\0\0\1\5",
                      answers[] = "\0\0\0\0\0\0\0\0"
                                  "\0\0\0\0\0\0\0d\0\0\0\x08\0\0\0\1\0\0\0\0";
    begin("1");
    CALL(ranks[0], ". 05", OK);
    struct peer *peer = peer_open(CLIENT_PMIX, 0);
    peer_send(peer, (uint32_t[]){UINT32_MAX, UINT32_MAX, sizeof hello}, 12);
    peer_send(peer, hello, sizeof hello);
    peer_send(peer, finalize, sizeof finalize - 1);
    ck_assert_uint_eq(peer->output.size, sizeof answers - 1);
    ck_assert_mem_eq(peer->output.data, answers, sizeof answers - 1);
}
END_TEST

START_TEST(bad_frames_end_the_connection)
{
    begin("11");
    struct peer *large = peer_open(CLIENT_PMIX, 0), *cut = peer_open(CLIENT_PMIX, 0);
    peer_send(large, (uint32_t[]){0, 0, 1025, 0}, PMIX_HEADER);
    ck_assert_str_eq(large->error, "a PMIx handshake is longer than 1 KiB");
    peer_send(cut, (uint32_t[]){0, 0, 4, 0x01010101, 0x01010101}, PMIX_HEADER + 4);
    ck_assert_str_eq(cut->error, "a PMIx handshake is malformed");
    peer_send(ranks[0], "\0\0\0\0\0\0\0d\0\x40\0\1\0\0\0", PMIX_HEADER);
    ck_assert_str_eq(ranks[0]->error, "a PMIx request is longer than 4 MiB");
    struct buffer nested = {0};
    put_text(&nested, ". 06 . 00000000 [1 'k 00000000 0027");
    for (int i = 0; i < 50; i++)
        put_text(&nested, " 0027 #1");
    put_text(&nested, " 0001 #0");
    CALL(ranks[1], buffer_text(&nested), ". ffffffec");
    buffer_free(&nested);
}
END_TEST

static const char *const whole_requests[] = {
    ". 01 . 00000007 . 'why",
    ". 03 [2" RANK(0) RANK(1),
    ". 04 . '" FIRST " . 00000001 [1" FLAG("pmix.immediate"),
    PUBLISH_ONCE("p"),
    LOOKUP("[1" FLAG("pmix.wait")),
    SPAWN,
    ". 0c . fffffff9 . 02 [1" FLAG("x"),
    ". 0d [2 00000001 00000002",
    ". 12 [1" RANK(0) "[1" TEXT("pmix.reg.cleanup", "/f"),
    ". 18 . 'group [1" RANK(0),
    ". 1c . 'group",
};

START_TEST(a_request_cut_short_gets_one_error_and_no_effect)
{
    begin("11");
    struct buffer body = encode(whole_requests[_i]);
    for (size_t size = 0; size < body.size; size++) {
        peer_frame(ranks[0], 100, reader_of(body.data, size));
        GOT(ranks[0], ". ffffffec");
        GOT(ranks[0], "");
        TOLD("");
        ck_assert(ranks[0]->error && !service_waiting(service_of(1)));
        peer_close(ranks[0]);
        ranks[0] = peer_connect(0, "5.0.8");
    }
    peer_frame(ranks[0], 100, reader_of(body.data, body.size));
    ck_assert_ptr_null(ranks[0]->error);
    buffer_free(&body);
}
END_TEST

START_TEST(small_commands)
{
    begin("1");
    peer_frame(ranks[0], 1, reader_of("", 0));
    CALL(ranks[0], ". 01 . 00000007 . 00000000 [0", "");
    CALL(ranks[0], ". 10", ". ffffffd1");
    TOLD("abort 0 7 \nlog 0 unsupported PMIx command 16\n");
    CALL(ranks[0], ". 12 [0 [1" TEXT("pmix.reg.cleanup", "/scratch/a,/scratched,relative,/dev/shm/b"),
         OK "[0");
    CALL(ranks[0], ". 12 [0 [1" TEXT("pmix.reg.cleanupdir", "/home"), OK "[0");
    TOLD("litter /scratched on 1\nlitter /dev/shm/b on 1\n");
    CALL(ranks[0], ". 12 [0 [1" FLAG("pmix.jctrl.kill"), ". ffffffd1");
}
END_TEST

START_TEST(job_info_has_private_data_of_this_node_only)
{
    begin("121");
    service_bind(service_of(1), 2, "4-5", "SK0:CR2");
    say(ranks[2], ". 00");
    TOLD("directory /scratch/1\ndirectory /scratch/1/2\n");
    const struct buffer *info = &ranks[2]->output;
    ck_assert(holds(info, ". '" FIRST " . 'pmix.job.size 000e 00000003 . 'pmix.univ.size 000e 00000008"));
    ck_assert(holds(info, "'pmix.num.nodes 000e 00000002"));
    ck_assert(holds(info, ". 'pmix.local.size 000e 00000002 . 'pmix.lpeers 0003 '0,2"));
    ck_assert(holds(info, ". 00000002 . 'pmix.lrank 000d 0001 . 'pmix.appnum 000e 00000001"));
    ck_assert(holds(info, "'/scratch/1/2 . 'pmix.cpuset 0003 '4-5 . 'pmix.locstr 0003 'SK0:CR2"));
    ck_assert(!holds(info, "'/scratch/1/1"));
}
END_TEST

static bool offers(struct service *service, uint32_t proc, bool firmly, const char *text)
{
    struct environment env = {0};
    service_set_shared_variables(service, proc, &env);
    service_set_rank_variables(service, proc, &env);
    bool found = false;
    for (uint32_t i = 0; i < env.entries.count; i++)
        found |=
            env.origins[i] == (firmly ? ORIGIN_FORCED : ORIGIN_DEFAULT) && strstr(env.entries.items[i], text);
    environment_free(&env);
    return found;
}

START_TEST(environment)
{
    begin("11");
    struct service *service = service_of(1);
    ck_assert(offers(service, 1, true, "PMIX_SERVER_URI3=mpilite.0;tcp4://127.0.0.1:4000"));
    ck_assert(offers(service, 1, false, "transports=0123456789abcdef-ABCDEF9876543210"));
    ck_assert(offers(service, 1, false, "OMPI_MCA_btl_sm_backing_directory=/scratch"));
    ck_assert(offers(service, 1, false, "ft_enable=1"));
    ck_assert(!offers(service, 1, true, "PMI_SPAWNED"));
    tree_start(tree_layout("21"));
    ck_assert(offers(service, 3, true, "PMI_SPAWNED=1") && offers(service, 3, true, "PMI_RANK=1"));
    ck_assert(offers(service, 3, true, "PMIX_NAMESPACE=" SECOND));
    for (uint16_t port = 0; port < 2; port++) {
        struct service_config config = tree_config(1);
        config.pmix_port = port;
        config.scratch = "";
        config.tolerant = false;
        service = service_create(&config, &tree_hooks);
        service_add_world(service, &tree.worlds[0]);
        ck_assert(offers(service, 0, true, "PMI_SIZE=2") && offers(service, 0, false, "PMI_VERSION=1"));
        ck_assert_int_eq(offers(service, 0, true, "PMIX_"), port);
        ck_assert(!offers(service, 0, false, "backing") && !offers(service, 0, false, "ft_enable"));
        service_destroy(service);
    }
}
END_TEST

/* Every blob has the key "k", and one of 6a00 the key "j" too. */
START_TEST(a_fence_spreads_the_blobs)
{
    begin("332");
    CALL(ranks[0], COMMIT("aaaa", "6b00"), OK);
    CALL(ranks[0], ". 02", OK);
    fence_all();
    size_t sent = tree.sent;
    CALL(ranks[1], GET(0, "[0", "k"), BLOB(0, "aaaa"));
    CALL(ranks[2], GET(0, "[0", "k"), BLOB(0, "6b00"));
    CALL(ranks[2], ". 04 . '" FIRST " . 00000000 [0", BLOB(0, "6b00"));
    CALL(ranks[2], GET(0, "[0", "pmix.hname"), NOT_FOUND);
    CALL(ranks[2], GET(2, "[0", "k"), NOT_FOUND);
    CALL(ranks[2], GET(3, "[0", "k"), NOT_FOUND);
    CALL(ranks[2], ". 04 . 'other . 00000000 [0", NOT_FOUND);
    ck_assert_uint_eq(tree.sent, sent);
    CALL(ranks[0], COMMIT("aaaa", "6a00"), OK);
    tree_gone(0);
    CALL(ranks[2], GET(0, "[0", "j"), BLOB(0, "6a00"));
}
END_TEST

START_TEST(commits_of_libpmix_7_add_up)
{
    begin("11");
    CALL(ranks[0], ". 05", OK);
    ranks[0] = peer_connect(0, "7.0.0");
    CALL(ranks[0], ". 02 . 01 . 01 #6 'k", OK);
    CALL(ranks[0], ". 02 . 01 . 01 #6 'j", OK);
    CALL(ranks[1], GET(0, "[0", "k"), OK ". #67 ." RANK(0) "'k 'j");
}
END_TEST

START_TEST(a_get_waits_for_the_commit_or_the_end)
{
    enum { COMMITS, EXITS, IS_LOST, IS_LATE, IS_MOVED };
    begin("332");
    CALL(ranks[2], GET(0, "[1" FLAG("pmix.immediate"), "k"), NOT_FOUND);
    tree.vertices[3].cut = _i == IS_LOST || _i == IS_MOVED;
    CALL(ranks[1], GET(0, "[0", "k"), "");
    CALL(ranks[2], GET(0, "[1 'pmix.timeout 00000000 0006 0009 00000002", "k"), "");
    tree_tick(5000);
    tree_tick(6999);
    GOT(ranks[2], "");
    if (_i == IS_MOVED) {
        tree.vertices[3] = (struct vertex){service_of(3), HEAD, false};
        service_rerouted(service_of(HEAD));
        tree_deliver();
    }
    if (_i == EXITS) {
        tree_gone(0);
        GOT(ranks[1], NOT_FOUND);
    } else if (_i == IS_LOST) {
        tree_failed(0);
    } else {
        tree_tick(_i == IS_LATE ? 7000 : 6999);
        CALL(ranks[0], COMMIT("aaaa", "6b00"), OK);
        GOT(ranks[1], BLOB(0, "aaaa"));
    }
    GOT(ranks[2], _i == IS_LATE ? ". ffffffe8" : _i == EXITS || _i == IS_LOST ? NOT_FOUND : BLOB(0, "6b00"));
    GOT(ranks[2], "");
    ck_assert(!service_waiting(service_of(2)));
}
END_TEST

START_TEST(the_blob_of_an_ended_rank_outlives_its_node)
{
    begin("3320");
    CALL(ranks[0], COMMIT("aaaa", "6b00"), OK);
    tree_gone(0);
    tree_gone(1);
    tree.vertices[3].cut = true;
    for (uint32_t asker = 2; asker < 4; asker++) {
        CALL(ranks[asker], GET(0, "[0", "k"), BLOB(0, "6b00"));
        CALL(ranks[asker], GET(1, "[0", "k"), NOT_FOUND);
    }
}
END_TEST

START_TEST(a_fetch_may_overtake_its_world)
{
    tree_create(4, 2, false);
    const struct world *world = tree_layout("32");
    service_add_world(service_of(HEAD), world);
    service_add_world(service_of(2), world);
    ranks[1] = peer_connect(1, "5.0.8");
    CALL(ranks[1], GET(0, "[0", "k"), "");
    service_add_world(service_of(1), world);
    service_add_world(service_of(3), world);
    ranks[0] = peer_connect(0, "5.0.8");
    CALL(ranks[0], COMMIT("aaaa", "6b00"), OK);
    GOT(ranks[1], BLOB(0, "6b00"));
}
END_TEST

START_TEST(a_second_program_does_not_read_the_first_ones_blobs)
{
    begin("332");
    CALL(ranks[0], COMMIT("aaaa", "6b00"), OK);
    fence_all();
    for (uint32_t i = 3; i-- > 0;) {
        CALL(ranks[i], ". 05", OK);
        ranks[i] = peer_connect(i, "5.0.8");
        if (i)
            CALL(ranks[i], GET(0, "[0", "k"), "");
    }
    CALL(ranks[0], COMMIT("bbbb", "cccc"), OK);
    GOT(ranks[1], BLOB(0, "bbbb"));
    GOT(ranks[2], BLOB(0, "cccc"));
}
END_TEST

START_TEST(fences_are_known_by_their_set_of_members)
{
    begin("3210");
    CALL(ranks[0], ". 03 [2" RANK(0) RANK(2) "[0", "");
    CALL(ranks[1], ". 03 [2" RANK(1) RANK(3) "[0", "");
    CALL(ranks[3], ". 0b [2" RANK(1) RANK(3) "[0", "");
    CALL(ranks[2], ". 03 [3" RANK(2) RANK(0) RANK(2) "[0", OK);
    GOT(ranks[0], OK);
    CALL(ranks[0], ". 03 [1" RANK(1) "[0", BAD_PARAMETER);
    CALL(ranks[0], ". 03 [2" RANK(0) RANK(4) "[0", BAD_PARAMETER);
    CALL(ranks[0], ". 03 [4" RANK(3) RANK(1) RANK(0) RANK(2) "[0", "");
    CALL(ranks[1], ". 03 [0 [0", "");
    CALL(ranks[2], FENCE, "");
    TOLD("");
    tree_failed(3);
    GOT(ranks[0], OK);
    GOT(ranks[1], OK);
    GOT(ranks[1], OK);
    GOT(ranks[2], OK);
    TOLD("left_barrier 3 on 0\nleft_barrier 3 on 0\n");
}
END_TEST

START_TEST(a_group_gets_one_context_in_each_clients_layout)
{
    static const char *const versions[] = {"4.2.2rc2", "5.0.8", "6.1.0"};
    tree_create(4, 2, false);
    tree_start(tree_layout("123"));
    for (uint32_t i = 0; i < 3; i++) {
        ranks[i] = peer_connect(i, versions[i]);
        say(ranks[i], ". 18 . 'g [1 '" FIRST ALL "[0");
    }
    GOT(ranks[0], OK ". #1");
    GOT(ranks[1], OK "[1 '" FIRST ALL ". #1");
    GOT(ranks[2], OK "[1 '" FIRST ALL ". 01 . #1");
    CALL(ranks[0], ". 18 . 'h [1" RANK(0) "[0", OK ". #2");
    CALL(ranks[0], ". 1c . 'g", "");
    CALL(ranks[1], ". 1c . 'g [0", "");
    CALL(ranks[2], ". 1c . 'g", OK);
    CALL(ranks[2], ". 1c . 'g", NOT_FOUND);
    GOT(ranks[0], OK);
}
END_TEST

START_TEST(names_are_published_and_withdrawn_by_their_owner)
{
    begin("32");
    for (int all = 0; all < 2; all++) {
        const char *unpublish = all ? ". 08 . 00000000 . #0 [0" : ". 08 . 00000000 . #1 . 'svc [0";
        CALL(ranks[1], LOOKUP("[1 'pmix.range 00000000 0021 04"), NOT_FOUND);
        CALL(ranks[0], ". 06 . 00000000 [1" TEXT("svc", "p"), OK);
        CALL(ranks[1], ". 06 . 00000000 [1" TEXT("svc", "q"), ". ffffffcb");
        CALL(ranks[1], unpublish, all ? OK : NOT_FOUND);
        CALL(ranks[1], LOOKUP("[0"), FOUND(0, "p"));
        ASK(peer_open(CLIENT_PMI, 1), "cmd=lookup_name service=svc\n", "cmd=lookup_result rc=0 port=p\n");
        CALL(ranks[0], unpublish, OK);
    }
    CALL(ranks[1], LOOKUP("[0"), NOT_FOUND);
}
END_TEST

START_TEST(a_name_that_is_read_once_goes_to_the_first_who_still_waits)
{
    begin("32211");
    CALL(ranks[1], LOOKUP("[1" FLAG("pmix.wait")), "");
    CALL(ranks[2], LOOKUP("[2 'pmix.wait 00000000 0000 'pmix.timeout 00000000 0006 0009 00000001"), "");
    CALL(ranks[3], LOOKUP("[1" FLAG("pmix.wait")), "");
    CALL(ranks[4], LOOKUP("[1" FLAG("pmix.wait")), "");
    peer_close(ranks[1]);
    tree_tick(0);
    tree_tick(1000);
    GOT(ranks[2], ". ffffffe8");
    CALL(ranks[0], PUBLISH_ONCE("a"), OK);
    GOT(ranks[3], FOUND(0, "a"));
    GOT(ranks[4], "");
    CALL(ranks[0], PUBLISH_ONCE("b"), OK);
    GOT(ranks[4], FOUND(0, "b"));
    CALL(ranks[0], PUBLISH_ONCE("c"), OK);
    CALL(ranks[2], PUBLISH_ONCE("d"), OK);
    CALL(ranks[3], LOOKUP("[0"), FOUND(0, "c"));
    CALL(ranks[3], LOOKUP("[0"), FOUND(2, "d"));
    CALL(ranks[3], LOOKUP("[0"), NOT_FOUND);
}
END_TEST

/* Its node is lost, so nobody withdraws the question. */
START_TEST(a_lost_rank_takes_no_name)
{
    begin("321");
    CALL(ranks[1], LOOKUP("[1" FLAG("pmix.wait")), "");
    CALL(ranks[2], LOOKUP("[1" FLAG("pmix.wait")), "");
    tree.vertices[2].cut = true;
    tree_failed(1);
    CALL(ranks[0], PUBLISH_ONCE("a"), OK);
    GOT(ranks[2], FOUND(0, "a"));
}
END_TEST

START_TEST(spawn_and_connect_with_a_world_that_comes_late)
{
    static const char connect[] = ". 0a [2 '" SECOND ALL "'" FIRST ALL "[1 'cut";
    begin("12");
    for (uint32_t world = 0; world < 2; world++) {
        CALL(ranks[0], SPAWN, "");
        TOLD("spawn 0 : 2 host[all] cwd[/home] path[] [./a] [x] env[OMPI_PARENT_PORT=7] env[PMIX_MCA_x=1] "
             "env[OMPI_MCA_pml=ob1] : 1 host[n2] wdir[/w] path[] [b]\n");
        service_spawned(service_of(1), tree.ticket, world);
        GOT(ranks[0], world ? OK ". '" SECOND : ". ffffff4b");
    }
    CALL(ranks[1], connect, "");
    tree_tick(0);
    tree_tick(10000);
    GOT(ranks[1], NOT_FOUND);
    CALL(ranks[1], connect, "");
    tree_start(tree_layout("1"));
    ranks[2] = peer_connect(2, "5.0.8");
    CALL(ranks[2], connect, "");
    say(ranks[0], connect);
    ck_assert(holds(&ranks[0]->output, "'" SECOND) && holds(&ranks[0]->output, "'pmix.nrank 000d 0001"));
    ck_assert(holds(&ranks[1]->output, "'" SECOND) && !holds(&ranks[1]->output, "'pmix.nrank"));
    ck_assert(holds(&ranks[2]->output, "'" FIRST) && !holds(&ranks[2]->output, "'" SECOND));
}
END_TEST

START_TEST(events_reach_those_who_named_the_code_once)
{
    begin("3221");
    CALL(ranks[0], REGISTER, OK);
    CALL(ranks[1], ". 0d [0 [0", OK);
    tree_failed(3);
    tree_failed(3);
    EVENT(ranks[0], DEATH(3));
    GOT(ranks[1], "");
    CALL(ranks[1], REGISTER, OK);
    EVENT(ranks[1], DEATH(3));
    CALL(ranks[1], ". 0c . ffffff38 . 01 [0", OK);
    CALL(ranks[1], ". 0c . ffffff38 . 02 [1" FLAG("x"), OK);
    EVENT(ranks[0], ". 0c . ffffff38 ." RANK(1) "[1" FLAG("x"));
    CALL(ranks[0], ". 0e . fffffff9", "");
    tree_failed(2);
    EVENT(ranks[1], DEATH(2));
    CALL(ranks[0], REGISTER, OK);
    EVENT(ranks[0], DEATH(2));
    tree_start(tree_layout("3"));
    ranks[4] = peer_connect(4, "5.0.8");
    CALL(ranks[4], REGISTER, OK);
    for (uint32_t i = 0; i < 5; i++)
        GOT(ranks[i], "");
}
END_TEST

/* A world of two whose ranks store all that they can, and end. Only some spread it. */
static void run_world(bool fences)
{
    const struct world *world = tree_layout("32");
    struct peer *peers[4];
    tree_start(world);
    for (uint32_t i = 0; i < 2; i++) {
        peers[i] = peer_connect(world->first + i, "5.0.8");
        peers[2 + i] = peer_open(CLIENT_PMI, world->first + i);
        CALL(peers[i], COMMIT("aaaa", "6b00"), OK);
        peer_ask(peers[2 + i], "cmd=init pmi_version=1\ncmd=put key=k value=v\n");
        if (fences)
            say(peers[i], ". 18 . 'g [0 [0");
    }
    for (uint32_t i = 0; i < 4; i++)
        peer_close(peers[i]);
    tree_gone(world->first);
    tree_gone(world->first + 1);
}

static size_t count_held(const struct service *service)
{
    size_t count = service->store.count + service->fresh_set.count + service->fresh.size;
    for (uint32_t i = 0; i < service->world_store_count; i++)
        count += service->world_stores[i].bucket_count;
    for (uint32_t i = 0; i < service->view_count; i++)
        count += service->views[i]->rank_count + (service->views[i]->mapping != NULL);
    return count;
}

START_TEST(worlds_that_ended_long_ago_hold_nothing)
{
    static const char get_child[] = ". 04 . '" SECOND " . 00000000 [0 . 'k";
    size_t held[4];
    begin("1");
    run_world(_i);
    CALL(ranks[0], get_child, OK ". #67 . '" SECOND " 00000000 'k 00000002 6b00");
    /* A rank's child may hold its connection for any time. */
    tree_start(tree_layout("3"));
    struct peer *orphan = peer_connect(3, "5.0.8");
    tree_gone(3);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 100; i++)
            run_world(_i);
        for (uint32_t node = 0; node < 4; node++) {
            ck_assert(!round || count_held(service_of(node)) == held[node]);
            held[node] = count_held(service_of(node));
        }
    }
    CALL(ranks[0], get_child, NOT_FOUND);
    CALL(ranks[0], ". 0b [2 '" SECOND ALL "'" FIRST ALL "[0", OK);
    CALL(orphan, COMMIT("aaaa", "6b00"), OK);
    peer_close(orphan);
    ck_assert_uint_lt(count_held(service_of(3)), held[3]);
}
END_TEST

enum { FLOOD = 100, EVENT_SIZE = 60000 };

/* Rank 0 sends FLOOD large events at once. */
static void flood(void)
{
    char *request = text_format(". 0c . ffffff38 . 02 [1" TEXT("x", "%0*d"), EVENT_SIZE, 0);
    for (int i = 0; i < FLOOD; i++)
        say(ranks[0], request);
    free(request);
}

/* Returns how many bytes the peer was sent, and goes on serving rank 0. */
static size_t read_all(struct peer *peer)
{
    size_t size = peer->output.size;
    peer_heard(peer);
    tree.at = peer->node;
    client_drained(peer->client);
    tree_deliver();
    peer_send(ranks[0], "", 0);
    return size;
}

START_TEST(a_notifier_waits_for_the_slowest)
{
    enum { READS, CLOSES, ENDS, IS_LOST, IS_MOVED };
    begin("232");
    CALL(ranks[1], REGISTER, OK);
    CALL(ranks[2], REGISTER, OK);
    tree.vertices[3].cut = _i >= IS_LOST;
    flood();
    size_t bytes = 0, slow_bytes = 0;
    for (int i = 0; i < FLOOD; i++)
        bytes += read_all(ranks[2]);
    ck_assert(bytes / EVENT_SIZE < 8 && ranks[1]->output.size / EVENT_SIZE < 8);
    ck_assert(client_must_wait(ranks[0]->client) && !ranks[0]->error);
    if (_i == CLOSES)
        peer_close(ranks[1]);
    if (_i == ENDS)
        tree_gone(1);
    if (_i == IS_LOST)
        tree_failed(1);
    if (_i == IS_MOVED) {
        tree.vertices[3] = (struct vertex){service_of(3), HEAD, false};
        service_rerouted(service_of(HEAD));
    }
    for (int i = 0; i < 2 * FLOOD; i++) {
        slow_bytes += _i == READS || _i == IS_MOVED ? read_all(ranks[1]) : 0;
        bytes += read_all(ranks[2]);
    }
    ck_assert_uint_eq(bytes / EVENT_SIZE, FLOOD);
    ck_assert(_i != READS || slow_bytes == bytes);
    for (int i = 0; i < FLOOD; i++)
        GOT(ranks[0], OK);
}
END_TEST

START_TEST(an_abort_is_heard_behind_events_that_wait)
{
    begin("23");
    tree.vertices[3].cut = true;
    flood();
    say(ranks[0], ". 01 . 00000007 . 'why");
    TOLD("");
    client_end(ranks[0]->client);
    size_t sent = tree.sent;
    peer_send(ranks[0], "", 0);
    TOLD("abort 0 7 why\n");
    ck_assert_uint_eq(tree.sent, sent);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("pmix");
    tcase_add_test(tests, only_live_ranks_of_this_node_connect_once_each);
    tcase_add_test(tests, bad_frames_end_the_connection);
    tcase_add_test(tests, a_32_bit_client_has_no_padding);
    tcase_add_loop_test(tests, a_request_cut_short_gets_one_error_and_no_effect, 0, COUNT(whole_requests));
    tcase_add_test(tests, small_commands);
    tcase_add_test(tests, job_info_has_private_data_of_this_node_only);
    tcase_add_test(tests, environment);
    tcase_add_test(tests, a_fence_spreads_the_blobs);
    tcase_add_test(tests, commits_of_libpmix_7_add_up);
    tcase_add_loop_test(tests, a_get_waits_for_the_commit_or_the_end, 0, 5);
    tcase_add_test(tests, the_blob_of_an_ended_rank_outlives_its_node);
    tcase_add_test(tests, a_fetch_may_overtake_its_world);
    tcase_add_test(tests, a_second_program_does_not_read_the_first_ones_blobs);
    tcase_add_test(tests, fences_are_known_by_their_set_of_members);
    tcase_add_test(tests, a_group_gets_one_context_in_each_clients_layout);
    tcase_add_test(tests, names_are_published_and_withdrawn_by_their_owner);
    tcase_add_test(tests, a_name_that_is_read_once_goes_to_the_first_who_still_waits);
    tcase_add_test(tests, a_lost_rank_takes_no_name);
    tcase_add_test(tests, spawn_and_connect_with_a_world_that_comes_late);
    tcase_add_test(tests, events_reach_those_who_named_the_code_once);
    tcase_add_loop_test(tests, a_notifier_waits_for_the_slowest, 0, 5);
    tcase_add_test(tests, an_abort_is_heard_behind_events_that_wait);
    tcase_add_loop_test(tests, worlds_that_ended_long_ago_hold_nothing, 0, 2);
    return run_case("pmix", tests);
}
