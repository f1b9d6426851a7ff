#include "common/environ.h"
#include "tests/unit/plan_cases.h"

static const char *const classes[] = {
    [ENVIRON_ORDINARY] =
        "PATH LD_PRELOAD OMP_NUM_THREADS I_MPI_PIN I_MPI_PIN_DOMAIN MV2_X OMPI_MCA_btl PMIX_MCA_gds=hash "
        "SLURM_JOB_ID PBS_JOBID HOSTS HOS __ _X TMPD A=HOME HOST~HOSTTYPE BASH_FUNC_f%%=() * =",
    [ENVIRON_LOGIN] =
        "HOSTNAME HOST=a HOME=/h _=/bin/x SSH_AUTH_SOCK TMP TMPDIR TMUX TMUX_PANE XDG_SESSION_ID GPG_TTY",
    [ENVIRON_DEVICE] = "CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK",
    [ENVIRON_ENCLOSING] =
        "PMI_FD=3 PMIX_RANK MPI_LOCALRANKID OMPI_MCA_ess OMPI_MCA_orte_x I_MPI_PIN_INFO FLUX_PMI_X "
        "SLURM_PROCID SLURM_STEP_ID SLURM_CPU_BIND_LIST PBS_VNODENUM I_MPI_PMI_LIBRARY",
};

START_TEST(classifies)
{
    struct strings entries = words_of(classes[_i]);
    for (uint32_t i = 0; i < entries.count; i++)
        ck_assert_msg((int)environ_classify(entries.items[i]) == _i, "%s", entries.items[i]);
    strings_free(&entries);
}
END_TEST

START_TEST(merges)
{
    bool bare = _i;
    struct strings login = words_of("A=1 AB=2 PATH=/p HOME=/h PMI_FD=3"),
                   entries = words_of("A=3 PMI_X=4 A=5=6");
    struct environment begun = environment_begin(login.items, bare, &entries);
    struct strings merged = begun.entries;
    struct buffer out = {0};
    put_list(&out, "env", &merged);
    ck_assert_str_eq(buffer_text(&out), bare ? "env PATH=/p HOME=/h A=5=6 PMI_X=4\n"
                                             : "env A=5=6 AB=2 PATH=/p HOME=/h PMI_X=4\n");
    ck_assert_str_eq(strings_value(&merged, "A"), "5=6");
    ck_assert_str_eq(strings_value(&entries, "A"), "5=6");
    ck_assert_ptr_null(strings_value(&merged, "PAT"));
    buffer_free(&out);
    environment_free(&begun);
    strings_free(&entries);
    strings_free(&login);
}
END_TEST

static void expect_entries(const struct strings *entries, const char *expected)
{
    char *joined = strings_join(entries, " ");
    ck_assert_str_eq(joined, expected);
    free(joined);
}

START_TEST(defaults_give_way_and_forced_values_do_not)
{
    struct strings login = words_of("A=user B=user"), files = words_of("C=file D=file A=file");
    struct environment env = environment_begin(login.items, false, &(struct strings){0});
    environment_set(&env, ORIGIN_DEFAULT, "A=ours");
    environment_set(&env, ORIGIN_FORCED, "B=ours");
    environment_set(&env, ORIGIN_DEFAULT, "C=ours");
    environment_set(&env, ORIGIN_FORCED, "D=ours");
    environment_set(&env, ORIGIN_DEFAULT, "E=ours");
    expect_entries(&env.entries, "A=user B=ours C=ours D=ours E=ours");
    environment_yield_to(&env, &files);
    expect_entries(&env.entries, "A=user B=ours E=ours D=ours");
    environment_unset(&env, "D");
    environment_unset(&env, "A");
    environment_set(&env, ORIGIN_FORCED, "E=again");
    expect_entries(&env.entries, "E=again B=ours");
    environment_free(&env);
    strings_free(&files);
    strings_free(&login);
}
END_TEST

/* Frees both environments. */
static struct strings join(struct environment *shared, struct environment *own)
{
    struct strings all = {0};
    struct buffer list = {0};
    char **joined = environment_join(shared, own, &list);
    for (char **entry = joined; *entry; entry++)
        strings_add(&all, *entry);
    free(joined);
    buffer_free(&list);
    environment_free(own);
    environment_free(shared);
    return all;
}

/* What a rank starts with, after the shared variables have crossed the wire. */
static struct strings variables_of_a_rank(void)
{
    struct strings login = words_of("USERS=1 OWN=user");
    struct environment sent = environment_begin(login.items, false, &(struct strings){0}), own = {0};
    struct buffer bytes = {0};
    environment_set(&sent, ORIGIN_DEFAULT, "KEPT=a,b");
    environment_set(&sent, ORIGIN_FORCED, "CHANGED=ours");
    put_environment(&bytes, &sent);
    struct reader reader = reader_of(bytes.data, bytes.size);
    struct environment shared = get_environment(&reader);
    environment_set(&own, ORIGIN_FORCED, "OWN=7");
    environment_set(&own, ORIGIN_NODE, "GPUS=1");
    buffer_free(&bytes);
    environment_free(&sent);
    strings_free(&login);
    return join(&shared, &own);
}

START_TEST(a_new_job_gets_only_what_is_the_users)
{
    struct strings rank = variables_of_a_rank();
    ck_assert_uint_eq(rank.count, 6);
    ck_assert_str_eq(strings_value(&rank, "OWN"), "7");
    ck_assert_str_eq(rank.items[2], "CHANGED=ours");
    rank.items[2][strlen("CHANGED=")] = 'h';
    struct strings forwarded = environ_of_user(rank.items);
    struct environment here = environment_begin(rank.items, false, &(struct strings){0});
    expect_entries(&forwarded, "USERS=1 CHANGED=hurs");
    expect_entries(&here.entries, "USERS=1 CHANGED=hurs GPUS=1");
    environment_free(&here);
    strings_free(&forwarded);
    strings_free(&rank);
}
END_TEST

START_TEST(an_extended_path_stays_on_its_node_and_others_get_the_users)
{
    struct strings login = words_of("LIB=/own LIBS=/other"), none = {0};
    struct environment env = environment_begin(login.items, false, &none), own = {0};
    environment_set(&env, ORIGIN_NODE, "LIB=/copy:/own");
    environment_set(&env, ORIGIN_NODE, "LIB=/drivers:/copy:/own");
    environment_set(&env, ORIGIN_NODE, "LI=/copy");
    for (int depth = 0; depth < 2; depth++) {
        struct strings rank = join(&env, &own), sent = environ_of_user(rank.items);
        expect_entries(&sent, "LIB=/own LIBS=/other");
        env = environment_begin(rank.items, false, &sent);
        ck_assert_str_eq(strings_value(&env.entries, "LIB"), "/drivers:/copy:/own");
        strings_free(&sent);
        strings_free(&rank);
    }
    struct strings rank = join(&env, &own), asked = words_of("LIB=/asked");
    env = environment_begin(rank.items, false, &asked);
    ck_assert_str_eq(strings_value(&env.entries, "LIB"), "/asked");
    environment_free(&env);
    strings_free(&asked);
    strings_free(&rank);
    strings_free(&login);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("environ");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, classifies, 0, COUNT(classes));
    tcase_add_loop_test(tests, merges, 0, 2);
    tcase_add_test(tests, defaults_give_way_and_forced_values_do_not);
    tcase_add_test(tests, a_new_job_gets_only_what_is_the_users);
    tcase_add_test(tests, an_extended_path_stays_on_its_node_and_others_get_the_users);
    return run_suite(suite);
}
