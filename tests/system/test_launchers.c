/* Job, rank, size and local rank, from the variables that each launcher sets. */
#include "tests/support/jobs.h"

#define SLURM "SLURM_JOB_ID=81 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_LOCALID=0 "
#define OPEN_MPI                                                        \
    "PMIX_NAMESPACE=ns7 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 " \
    "OMPI_COMM_WORLD_LOCAL_RANK=1 "
#define TORCHRUN \
    "TORCHELASTIC_RUN_ID=none MASTER_ADDR=n1 MASTER_PORT=29500 RANK=9 WORLD_SIZE=16 LOCAL_RANK=1 "
#define TORCH "MASTER_ADDR=n1 MASTER_PORT=29500 RANK=6 WORLD_SIZE=8 "
#define INTEL_MPI HYDRA "I_MPI_HYDRA_UUID=2b-4c HYDRA_BSTRAP_PGID=0 "
#define ARRAY "SLURM_ARRAY_JOB_ID=78 SLURM_ARRAY_TASK_ID=3 "
#define HYDRA "PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 "

static const json_t *crash_with(const char *variables, const char *control_port) {
    run("sh -c 'env %s deaths segv; true' hydra_pmi_proxy --control-port %s", variables,
        control_port);
    const json_t *list = incidents();
    return incident_at(list, json_array_size(list) - 1);
}

static const char *identity_of(const json_t *incident) {
    const json_t *launch = json_object_get(incident, "launch");
    return format("%s job %s step %s in %s, rank %s of %s, local %s",
                  member_text(launch, "launcher"), member_text(incident, "job"),
                  member_text(launch, "step"), member_text(launch, "allocation"),
                  member_json(incident, "rank"), member_json(launch, "size"),
                  member_json(launch, "local_rank"));
}

TEST(each_launcher_is_known_alone_and_nested) {
    static const char *const cases[][2] = {
        {SLURM, "slurm job 81 step 2 in 81, rank 1 of 2, local 0"},
        {SLURM "PMI_RANK=1 PMI_SIZE=2", "slurm job 81 step 2 in 81, rank 1 of 2, local 0"},
        {"SLURM_JOB_ID=81 SLURM_PROCID=0 SLURM_NTASKS=8 ENVIRONMENT=BATCH",
         "slurm job 81 step batch in 81, rank 0 of 1, local null"},
        {OPEN_MPI, "openmpi job ns7 step  in , rank 5 of 8, local 1"},
        {SLURM OPEN_MPI, "openmpi job ns7 step  in 81, rank 5 of 8, local 1"},
        {HYDRA, "hydra job n1:4100 step n1:4100 in , rank 3 of 4, local 1"},
        {SLURM INTEL_MPI, "hydra job 81 step 2b-4c in 81, rank 3 of 4, local 1"},
        {SLURM HYDRA, "hydra job 81 step n1:4100 in 81, rank 3 of 4, local 1"},
        {"PBS_JOBID=12.head " HYDRA,
         "hydra job 12.head step n1:4100 in 12.head, rank 3 of 4, local 1"},
        {"PBS_JOBID=12.head PALS_APID=ab-cd PALS_RANKID=6 PMI_SIZE=7 PALS_LOCAL_RANKID=2",
         "pals job ab-cd step  in 12.head, rank 6 of 7, local 2"},
        {"FLUX_JOB_ID=fXy FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3 FLUX_TASK_LOCAL_ID=0",
         "flux job fXy step  in fXy, rank 2 of 3, local 0"},
        {"LSB_JOBID=55 JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=6 JSM_NAMESPACE_LOCAL_RANK=1",
         "lsf job 55 step  in 55, rank 1 of 6, local 1"},
        {"PBS_JOBID=12.head", "pbs job 12.head step  in 12.head, rank null of null, local null"},
        {SLURM OPEN_MPI TORCHRUN, "torchrun job 81 step n1:29500 in 81, rank 9 of 16, local 1"},
        {TORCHRUN, "torchrun job n1:29500 step n1:29500 in , rank 9 of 16, local 1"},
        {SLURM TORCHRUN "TORCHELASTIC_RUN_ID=x",
         "torchrun job x step n1:29500 in 81, rank 9 of 16, local 1"},
        {TORCH, "torch job n1:29500 step n1:29500 in , rank 6 of 8, local null"},
        {SLURM TORCH "LOCAL_RANK=2", "torch job 81 step n1:29500 in 81, rank 6 of 8, local 2"},
        {"SLURM_JOB_ID=81 SLURM_PROCID=0 SLURM_NTASKS=8 ENVIRONMENT=BATCH " TORCH,
         "torch job 81 step n1:29500 in 81, rank 6 of 8, local null"},
        {SLURM TORCH "RANK=1 WORLD_SIZE=2", "slurm job 81 step 2 in 81, rank 1 of 2, local 0"},
        {OPEN_MPI TORCH "RANK=0 WORLD_SIZE=2", "openmpi job ns7 step  in , rank 5 of 8, local 1"},
        {SLURM ARRAY, "slurm job 78_3 step 2 in 81, rank 1 of 2, local 0"},
        {SLURM ARRAY OPEN_MPI, "openmpi job 78_3 step  in 81, rank 5 of 8, local 1"},
        {OPEN_MPI "AFTERLOG_JOB=mine", "openmpi job mine step  in , rank 5 of 8, local 1"},
        {"AFTERLOG_JOB=mine AFTERLOG_RANK=4", " job mine step  in , rank 4 of null, local null"},
        {"RANK=3 WORLD_SIZE=4", " job  step  in , rank null of (nothing), local (nothing)"},
        {"SLURM_JOB_ID=81 SLURM_PROCID=x SLURM_NTASKS=-1",
         "slurm job 81 step  in 81, rank null of null, local null"},
    };
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(identity_of(crash_with(cases[i][0], "n1:4100")), cases[i][1]);
}

static const char *key_with(const char *variables, const char *control_port) {
    return member_text(json_object_get(crash_with(variables, control_port), "launch"), "key");
}

TEST(steps_restarts_and_launches_have_keys_of_their_own) {
    static const char *const launches[] = {SLURM,
                                           SLURM "SLURM_STEP_ID=3",
                                           SLURM "SLURM_RESTART_COUNT=1",
                                           SLURM "SLURM_JOB_ID=82",
                                           OPEN_MPI,
                                           OPEN_MPI "OMPI_MCA_orte_precondition_transports=1-2",
                                           SLURM OPEN_MPI,
                                           SLURM OPEN_MPI "SLURM_RESTART_COUNT=1",
                                           TORCHRUN,
                                           TORCHRUN "MASTER_PORT=29501",
                                           TORCH,
                                           TORCH "WORLD_SIZE=16",
                                           TORCH "MASTER_PORT=29501",
                                           SLURM TORCH,
                                           INTEL_MPI,
                                           INTEL_MPI "HYDRA_BSTRAP_PGID=1",
                                           "LSB_JOBID=81 LSB_JOBINDEX=1",
                                           "LSB_JOBID=81 LSB_JOBINDEX=2",
                                           "AFTERLOG_JOB=81 AFTERLOG_RANK=1",
                                           HYDRA};
    start_collector();
    json_t *keys = keep_json(json_object());
    for (size_t i = 0; i < ARRAY_SIZE(launches); i++)
        json_object_set_new(keys, key_with(launches[i], "n1:4100"), json_null());
    json_object_set_new(keys, key_with(HYDRA, "n1:4101"), json_null());
    assert_int_equal(json_object_size(keys), ARRAY_SIZE(launches) + 1);
}

TEST(the_ranks_of_one_job_have_one_key_on_every_node) {
    start_collector();
    /* mpirun's own node runs in the batch script, and the others in a step. */
    assert_string_equal(key_with("SLURM_JOB_ID=81 " OPEN_MPI, "-"),
                        key_with(SLURM OPEN_MPI "OMPI_COMM_WORLD_RANK=0", "-"));
    assert_string_equal(key_with(SLURM "SLURM_RESTART_COUNT=0", "-"),
                        key_with(SLURM "SLURM_PROCID=0", "-"));
    const json_t *restarted =
        json_object_get(crash_with(TORCHRUN "TORCHELASTIC_RESTART_COUNT=1", "-"), "launch");
    assert_number(restarted, "restart", 1);
    assert_string_equal(member_text(restarted, "key"), key_with(TORCHRUN, "-"));
}

TEST(an_arrays_task_is_found_by_both_of_its_names) {
    start_collector();
    crash_with(SLURM ARRAY, "-");
    assert_member(verdict_of("78_3"), "job", "78_3");
    assert_member(verdict_of("81"), "job", "78_3");
}

TEST(a_rank_is_no_helper_of_a_launcher_whose_rank_counts_nodes) {
    start_collector();
    run(PRELOADED TORCH "RANK=0 WORLD_SIZE=2 sh -c 'WORLD_SIZE=8 sh -c \"exit 3\"; true'");
    assert_string_equal(identity_of(only_incident()),
                        "torch job n1:29500 step n1:29500 in , rank 0 of 8, local null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(each_launcher_is_known_alone_and_nested),
        RIGGED(steps_restarts_and_launches_have_keys_of_their_own),
        RIGGED(the_ranks_of_one_job_have_one_key_on_every_node),
        RIGGED(an_arrays_task_is_found_by_both_of_its_names),
        RIGGED(a_rank_is_no_helper_of_a_launcher_whose_rank_counts_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
