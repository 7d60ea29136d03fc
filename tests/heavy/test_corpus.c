/* A sample of the corpus, run live on its three-node Slurm. See tests/corpus/README.md. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/process.h"

static const struct sample {
    const char *name;
    bool needs_torch;
} samples[] = {
    {"openmpi-nodes-exit3", false},        {"mpich-nodes-abort", false},
    {"mpich-stuck-dumped", false},         {"srun-mpich-abort", false},
    {"srun-mpich-healthy-scancel", false}, {"lammps-srun-lost-atoms", false},
    {"torchrun-mesh-stuck", true},         {"torchrun-nodes-kill-lost", true},
};

static const char *torch;
static char *printed;

/* One cluster serves all. Not by `run`, whose deadline is too short; the driver has its own. */
static int run_samples(__attribute__((unused)) void **state) {
    if (geteuid() != 0)
        return 0;
    const char *names = samples[0].name;
    for (size_t i = 1; i < ARRAY_SIZE(samples); i++)
        names = format("%s|%s", names, samples[i].name);
    FILE *driver = popen(format("'" SOURCE_DIR "/tests/corpus/run' --build '" BUILD_DIR
                                "' %s --only '^(%s)$' 2>&1",
                                torch && *torch ? "--torch \"$TEST_TORCH\"" : "", names),
                         "r");
    if (!driver)
        return -1;
    ssize_t length = getdelim(&printed, &(size_t){0}, '\0', driver);
    pclose(driver);
    return length > 0 && fputs(printed, stdout) >= 0 ? 0 : -1;
}

static void gets_its_true_answer(void **state) {
    const struct sample *sample = *state;
    skip_unless(geteuid() == 0, "needs root, for its namespaces and users");
    skip_unless(!sample->needs_torch || (torch && *torch),
                "PyTorch needs micromamba, or TORCH=FOLDER");
    const char *line = strstr(printed, format("\n%s ", sample->name));
    char grade[16] = "";
    if (!line || sscanf(line, "%*s %15s", grade) != 1 || strcmp(grade, "right") != 0)
        fail_msg("its grade in the table above is '%s'", grade);
    /* The jobs with another cause or text are listed last, indented. */
    if (strstr(printed, format("\n  %s\n", sample->name)))
        fail_msg("its cause or text is not the true one; see the table above");
}

int main(void) {
    torch = getenv("TEST_TORCH");
    struct CMUnitTest tests[ARRAY_SIZE(samples)];
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
        tests[i] = (struct CMUnitTest){.name = samples[i].name,
                                       .test_func = gets_its_true_answer,
                                       .initial_state = (void *)&samples[i]};
    return cmocka_run_group_tests(tests, run_samples, NULL);
}
