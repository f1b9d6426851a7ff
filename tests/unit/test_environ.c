#include "common/environ.h"
#include "tests/unit/plan_cases.h"

static const char *const classes[] = {
    [ENVIRON_ORDINARY] =
        "PATH LD_PRELOAD OMP_NUM_THREADS I_MPI_PIN I_MPI_PIN_DOMAIN MV2_X OMPI_MCA_btl PMIX_MCA_gds=hash "
        "SLURM_JOB_ID PBS_JOBID HOSTS HOS __ _X TMPD A=HOME HOST~HOSTTYPE BASH_FUNC_f%%=() * =",
    [ENVIRON_LOGIN] =
        "HOSTNAME HOST=a HOME=/h _=/bin/x SSH_AUTH_SOCK TMP TMPDIR TMUX TMUX_PANE XDG_SESSION_ID GPG_TTY",
    [ENVIRON_DEVICE] = "CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK",
    [ENVIRON_STALE] =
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
    struct strings merged = environ_merge(login.items, bare, &entries);
    struct buffer out = {0};
    put_list(&out, "env", &merged);
    ck_assert_str_eq(buffer_text(&out), bare ? "env PATH=/p HOME=/h A=5=6 PMI_X=4\n"
                                             : "env A=5=6 AB=2 PATH=/p HOME=/h PMI_X=4\n");
    ck_assert_str_eq(strings_value(&merged, "A"), "5=6");
    ck_assert_str_eq(strings_value(&entries, "A"), "5=6");
    ck_assert_ptr_null(strings_value(&merged, "PAT"));
    buffer_free(&out);
    strings_free(&merged);
    strings_free(&entries);
    strings_free(&login);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("environ");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, classifies, 0, COUNT(classes));
    tcase_add_loop_test(tests, merges, 0, 2);
    return run_suite(suite);
}
