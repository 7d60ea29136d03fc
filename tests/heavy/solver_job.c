#include "tests/heavy/solver_job.h"

#include "collectord/base/proc.h"
#include "tests/support/rank_incidents.h"

#define RANKS 4
#define REPEATS_MAX 2

struct failure {
    const char *scene;
    const char *cause;
    bool is_held; /* so that its line and the others' stacks are certain */
};

void build_solver(const char *mpi) {
    skip_unless(has_command(format("mpicc.%s", mpi)), "that MPI is not installed");
    skip_unless_root(); /* for a network of its own */
    shell("mpicc.%s -g -O2 $SOURCE/tests/programs/" SOLVER " -o solver; mpicc.%s -g -O2 "
          "$SOURCE/tests/programs/" SOLVER
          " -o linked-solver -L$BUILD/lib -Wl,-rpath,$BUILD/lib,--no-as-needed -lafterlog",
          mpi, mpi);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1);
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1);
}

struct process *start_solver(const struct launcher *launcher, enum form form, const char *variables,
                             const char *options, const char *scene) {
    const char *recorder = format("afterlog run --dir store %s --", options);
    if (form == FORM_LINKED && !rig.collector)
        start_collector();
    shell("rm -rf store/*/* go");
    /* Hydra fails if its input ends just as the ranks do. */
    return start("%s env %s %s %s %s ./%ssolver %s </dev/null", launcher->prefix, variables,
                 form == FORM_AROUND ? recorder : "", launcher->command,
                 form == FORM_INSIDE ? recorder : "", form == FORM_LINKED ? "linked-" : "", scene);
}

int job_rounds(void) {
    const char *rounds = getenv("JOB_ROUNDS");
    return rounds ? (int)strtol(rounds, NULL, 10) : 1;
}

static const char *all_but(int rank) {
    static const char *const others[RANKS] = {"[1, 2, 3]", "[0, 2, 3]", "[0, 1, 3]", "[0, 1, 2]"};
    return others[rank];
}

/* A rank may still be leaving the collective before, or not have reached this one. */
static void assert_others_have_stacks(const json_t *verdict, int rank) {
    for (int other = 0; other < RANKS; other++) {
        const json_t *group = group_of(verdict, other);
        assert_member(group, "state", other == rank ? "suspect" : "consequence");
        if (!frame_in(group, "main"))
            fail_msg("no stack of rank %d, one of %s: %s", other, all_but(rank), as_text(verdict));
    }
}

/* A limit in docs/jobs.md: Slurm may kill the peers before a starved collector sees them alive. */
static bool was_outrun_by_slurm(const struct launcher *launcher, enum form form,
                                const json_t *verdict) {
    return form == FORM_LINKED && starts_with(launcher->command, "srun") &&
           strcmp(member_text(verdict, "cause"), "killed") == 0 &&
           strcmp(member_json(verdict, "suspects"), "[]") == 0;
}

static void assert_named(const struct launcher *launcher, enum form form, struct failure failure,
                         const char *variables) {
    for (int round = 0, repeats = 0; round < job_rounds(); round++) {
        int rank = (round + 2) % RANKS;
        const struct process *job = finish(
            start_solver(launcher, form, variables, "", format("%s %d", failure.scene, rank)));
        assert_int_not_equal(job->status, 0);
        const json_t *verdict = verdict_of("");
        if (!failure.is_held && was_outrun_by_slurm(launcher, form, verdict) &&
            repeats++ < REPEATS_MAX) {
            print_message("result: Slurm outran the collector, so round %d is repeated\n", round--);
            continue;
        }
        assert_verdict(verdict, failure.cause, format("[%d]", rank));
        assert_number(verdict, "size", RANKS);
        assert_string_equal(member_json(verdict, "unknown"), "[]");
        if (form != FORM_LINKED && count_in(job->err.text, format("Verdict: rank %d ", rank)) != 1)
            fail_msg("%s: not one verdict in:\n%s", failure.scene, job->err.text);
        if (form != FORM_LINKED)
            assert_contains(job->err.text, format("stdout  rank %d reads shard 7\n", rank));
        if (!failure.is_held)
            continue;
        assert_number(json_object_get(verdict, "suspect"), "line",
                      marked_line(SOLVER, failure.scene));
        assert_others_have_stacks(verdict, rank);
    }
}

void assert_failures_are_named(const struct launcher *launcher, enum form form) {
    static const struct failure failures[] = {{"segv", "crash", true},
                                              {"abort", "abort", true},
                                              {"exit", "exit", true},
                                              {"kill", "killed", false}};
    for (size_t i = 0; i < ARRAY_SIZE(failures); i++)
        assert_named(launcher, form, failures[i], "");
    /* MPICH's error handler shows itself only in its output. */
    if (form != FORM_LINKED || strcmp(launcher->mpi, "mpich") != 0)
        assert_named(launcher, form, (struct failure){"fatal", "abort", true}, "");
}

void assert_oom_is_named(const struct launcher *launcher, enum form form) {
    /* The cgroup's counter would not do: the rank enters the small cgroup after its hello. */
    skip_unless(run("sh -c ': </dev/kmsg'")->status == 0 && is_in_initial_pid_namespace(),
                "needs the kernel log, with this pid namespace's numbers");
    assert_named(launcher, form, (struct failure){"oom", "oom", false},
                 format("SMALL_CGROUP=%s/cgroup.procs", cgroup));
}

void assert_early_exit_is_saved(const struct launcher *launcher, enum form form,
                                const char *scene) {
    finish(start_solver(launcher, form, "", "", scene));
    await_incidents("reason=peer", RANKS - 1);
    const json_t *incident = incident_with("rank=2 reason=exit");
    assert_left_early(incident, "mpi", 0);
    assert_false(member_is_set(launch_of(incident), "left"));
    assert_faulted_at(incident, "misbehave", SOLVER, scene);
    if (form != FORM_LINKED)
        assert_contains(as_text(records_of(incident)), "rank 2 reads shard 7");
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank == 2)
            continue;
        const json_t *peer = incident_at(
            json_lines(shell("afterlog list --json --dir store rank=%d reason=peer", rank)), 0);
        assert_non_null(frame_in_any_thread(peer, "main"));
        if (form != FORM_LINKED)
            assert_member(launch_of(peer), "joined", "mpi");
    }
}

void assert_nobody_is_blamed(const json_t *verdict) {
    assert_verdict(verdict, "terminated", "[]");
    for (int rank = 0; rank < RANKS; rank++) {
        assert_member(group_of(verdict, rank), "state", "terminated");
        if (!frame_in(group_of(verdict, rank), "main"))
            fail_msg("rank %d is not in main: %s", rank, as_text(group_of(verdict, rank)));
    }
}
