/* The verdict's rules, on jobs that are described as facts. No store is read. */
#include <signal.h>

#include "collectord/analysis/verdict.h"
#include "collectord/base/memory.h"
#include "shm/format/mpi.h"
#include "tests/support/check.h"

/* An incident is {AT(...), what happened, where it was}. A rank's pid is 100 + rank. */
#define AT(rank_, host_, ms) .rank = (rank_), .host = (host_), .time_ns = (ms)*NS_PER_MS
#define CHILD .is_child = true, .pid = 900
#define UNDER_SLURM .launch.launcher = "slurm"

#define SEGV .reason = REASON_CRASH, .signal = SIGSEGV
#define ABORT .reason = REASON_CRASH, .signal = SIGABRT
#define EXCEPTION .reason = REASON_CRASH
#define OOM .reason = REASON_OOM, .signal = SIGKILL
#define KILLED .reason = REASON_KILLED, .signal = SIGKILL
#define VANISHED .reason = REASON_UNKNOWN
#define TERM(sender_) .reason = REASON_TERMINATED, .signal = SIGTERM, .sender = (sender_)
#define EXIT(code) .reason = REASON_EXIT, .exit_code = (code)
#define CLEAN_EXIT .reason = REASON_EXIT, .is_clean_exit = true
#define MPI_ABORT EXIT(1), .is_mpi_abort = true
#define ERROR .reason = REASON_ERROR
#define PEER .reason = REASON_PEER
#define HANG .reason = REASON_HANG
#define DUMP .reason = REASON_REQUEST
#define BROKEN_GPU(device_)                                      \
    .broken_gpu = &(struct driver_fault) {                       \
        .device = (device_), .code = "Xid 79", .meaning = "lost" \
    }

#define FRAME(name)                                       \
    &(struct stack_frame) {                               \
        .function = (name), .file = "", .module = "a.out" \
    }
#define IN(key_, name)   \
    .stack.key = (key_), \
    .stack.thread = {.frames = (const struct stack_frame *[]){FRAME(name)}, .frame_count = 1}
#define COMPUTING IN(1, "compute")
#define LOADING IN(2, "load")
#define WAITING IN(3, "reduce"), .stack.is_communicating = true

/* What the MPI adapter has counted. `recent` is the rank's last collectives, newest first. */
#define POSITION(name_, id, count, recent, ...)                                                    \
    .mpi = &(struct mpi_position) {                                                                \
        .name = (name_), .text = (name_), .communicator = (id),                                    \
        .communicators = &(struct communicator_count){id, count, recent}, .communicator_count = 1, \
        __VA_ARGS__                                                                                \
    }
#define COLLECTIVE_ON(id, name, count, recent) \
    WAITING,                                   \
        POSITION(name, id, count, recent, .is_blocked = true, .sequence = (count), .awaited = -1)
#define COLLECTIVE(name, count, recent) COLLECTIVE_ON(WORLD_ID, name, count, recent)
#define BARRIER(count) COLLECTIVE("MPI_Barrier", count, "MPI_Barrier")
#define RECEIVE(from) \
    WAITING, POSITION("MPI_Recv", WORLD_ID, 0, "", .is_blocked = true, .awaited = (from))
#define AFTER_BARRIER(count) POSITION("MPI_Barrier", WORLD_ID, count, "MPI_Barrier", .awaited = -1)

/* By enum rank_state: unknown, suspect, failed later, consequence, terminated, waiting, running,
 * finished. */
static const char state_letters[RANK_STATE_COUNT + 1] = "?SFctwrf";

/* A row without notes leaves them out. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct row {
    const char *name;
    const char *cause;
    const char *suspects; /* the likeliest first; a last "?" means that the order is uncertain */
    const char *states;   /* a letter for each rank of the job */
    const char *headline; /* a part of it */
    struct incident_facts incidents[7];
    const char *notes[4]; /* a part of each */
} rows[] = {
    /* clang-format off */
    /* One host. */
    {"a crash and its peers", "crash", "1", "cSc",
     "rank 1 on a failed first: SIGSEGV in load (a.out)",
     {{AT(0, "a", 2), PEER, WAITING}, {AT(1, "a", 1), SEGV, LOADING},
      {AT(2, "a", 2), PEER, WAITING}}},
    {"on one host the first failure counts", "exit", "1", "FS", "failed first: exit code 3",
     {{AT(0, "a", 2), SEGV}, {AT(1, "a", 1), EXIT(3)}}},
    {"out of memory", "oom", "0", "Sc", "out of memory",
     {{AT(0, "a", 1), OOM}, {AT(1, "a", 2), TERM(7)}}},
    {"an exception", "crash", "0", "S?", "an uncaught exception",
     {{AT(0, "a", 1), EXCEPTION}}},
    {"MPI_Abort", "abort", "0", "S", "failed first: MPI_Abort",
     {{AT(0, "a", 1), MPI_ABORT}}},
    {"a fatal MPI error", "abort", "0", "S", "a fatal MPI error",
     {{AT(0, "a", 1), MPI_ABORT, .has_message = true}}},
    {"a clean exit beside a crash", "crash", "1", "fS", "rank 1",
     {{AT(0, "a", 1), CLEAN_EXIT}, {AT(1, "a", 2), SEGV}}},

    /* Between hosts. */
    {"a fault counts before an earlier abort", "crash", "1", "FS", "rank 1 on b",
     {{AT(0, "a", 1), ABORT}, {AT(1, "b", 9), SEGV}}},
    {"an exit after a GPU error is a fault", "exit", "1", "FS", "after a GPU error: bad address",
     {{AT(0, "a", 1), ABORT}, {AT(1, "b", 9), EXIT(1), .gpu_error = "bad address"}}},
    {"a lone kill counts before an earlier exit", "killed", "1", "FS", "failed first: SIGKILL",
     {{AT(0, "a", 1), EXIT(1)}, {AT(1, "b", 9), KILLED}}},
    {"an exit counts before a host that was killed", "exit", "2", "ccS", "rank 2",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 2), KILLED}, {AT(2, "b", 9), EXIT(1)}}},
    {"two hosts fail alike", "crash", "1,0?", "SS", "rank 1 on b may have failed first",
     {{AT(0, "a", 2), SEGV}, {AT(1, "b", 1), SEGV}},
     {"the order is uncertain: 2 hosts"}},

    /* Kills and requests to end. */
    {"killed while the others live", "killed", "0", "Scc", "rank 0",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 2), PEER}, {AT(2, "a", 3), KILLED}}},
    {"killed long before the others", "killed", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 900), KILLED}}},
    {"vanished alone", "unknown", "0", "Sc", "cause unknown",
     {{AT(0, "a", 1), VANISHED}, {AT(1, "a", 2), TERM(7)}}},
    {"killed together", "killed", "1", "cS", "rank 1 on a failed first",
     {{AT(0, "a", 2), KILLED}, {AT(1, "a", 1), KILLED}},
     {"killed straight afterwards"}},
    {"killed together, and a rank is unknown", "killed", "0?", "Sc?", "may have failed first",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 2), VANISHED}},
     {"killed straight afterwards", "nothing is known may have ended first"}},
    {"killed together under Slurm", "killed", "", "tt", "the job was killed from outside",
     {{AT(0, "a", 1), KILLED, UNDER_SLURM}, {AT(1, "a", 2), KILLED, UNDER_SLURM}}},
    {"one host killed, another terminated", "terminated", "", "ttt", "from outside",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 2), KILLED}, {AT(2, "b", 3), TERM(0)}}},
    {"terminated by one sender", "terminated", "", "tt", "the job was terminated from outside",
     {{AT(0, "a", 1), TERM(7)}, {AT(1, "a", 2), TERM(7)}}},
    {"terminated, and a rank is unknown", "terminated", "", "tt?", "no known rank is to blame",
     {{AT(0, "a", 1), TERM(7)}, {AT(1, "a", 2), TERM(7)}},
     {"nothing is known may have ended first"}},
    {"exit codes that answer SIGTERM", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 1), EXIT(143)}, {AT(1, "a", 2), EXIT(143)}}},
    {"terminated by another sender than the rest", "terminated", "0", "Sc", "failed first: SIGTERM",
     {{AT(0, "a", 1), TERM(8)}, {AT(1, "a", 2), TERM(7)}}},
    {"terminated itself while the others live", "terminated", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), TERM(-1)}, {AT(1, "a", 2), PEER}, {AT(1, "a", 3), TERM(-1)}}},
    {"terminated itself with nobody left", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 1), TERM(-1)}, {AT(1, "a", 2), TERM(7)}}},

    /* A rank's children. */
    {"a failure that a script passed up", "crash", "0", "Sc",
     "a process of rank 0 on a failed first",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 2), EXIT(139), .failed_child_id = "0"},
      {AT(1, "a", 3), PEER}}},
    {"a child whose script was swept away", "crash", "0", "Sc", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 2), TERM(7)}, {AT(1, "a", 3), TERM(7)}}},
    {"a child that was killed", "killed", "0", "Sc", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, KILLED}, {AT(0, "a", 2), TERM(7)}, {AT(1, "a", 3), TERM(7)}}},
    {"a child's MPI_Abort", "abort", "0", "S", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, MPI_ABORT}, {AT(0, "a", 90000), TERM(7)}}},
    {"a child that its rank outlived", "exit", "1", "cS", "rank 1",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 3), PEER}, {AT(1, "a", 2), EXIT(1)}}},
    {"a child that failed long before", "terminated", "", "t", "from outside",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 90000), TERM(0)}}},
    {"a child that says less than its rank", "crash", "0", "S", "rank 0 on a failed first: SIGSEGV",
     {{AT(0, "a", 1), CHILD, EXIT(1)}, {AT(0, "a", 2), SEGV}}},
    {"a helper's crash before another program started", "exit", "0", "S", "failed first: exit code 2",
     {{AT(0, "a", 1), CHILD, SEGV, .is_helper = true},
      {AT(0, "a", 3), EXIT(2), .started_ns = 2 * NS_PER_MS}}},
    {"a helper's crash that took its rank along", "crash", "0", "S", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, SEGV, .is_helper = true}, {AT(0, "a", 3), EXIT(2)}}},
    {"a helper that its rank went on from", "error", "0", "S", "was the first to log",
     {{AT(0, "a", 1), CHILD, EXIT(1), .is_helper = true}}},
    {"a peer's snapshot speaks before its child's clean exit", "crash", "0", "Sc", "rank 0",
     {{AT(0, "a", 2), SEGV}, {AT(1, "a", 1), CHILD, CLEAN_EXIT}, {AT(1, "a", 3), PEER}}},
    {"a child's crash that its rank logged", "crash", "0", "S", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 2), ERROR}}},

    /* No rank ended badly. */
    {"errors", "error", "1", "?S", "rank 1 on a was the first to log: an error",
     {{AT(0, "a", 2), ERROR}, {AT(1, "a", 1), ERROR}}},
    {"a child's crash in a rank that ended well", "crash", "0", "S", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 90000), CLEAN_EXIT}}},
    {"clean exits", "none", "", "ff", "no rank failed",
     {{AT(0, "a", 1), CLEAN_EXIT}, {AT(1, "a", 1), CLEAN_EXIT}}},
    {"a clean exit, and a rank is unknown", "none", "", "f?", "no rank is known to have failed",
     {{AT(0, "a", 1), CLEAN_EXIT}}},
    {"only peers", "unknown", "", "c?", "the incident that explains these is missing",
     {{AT(0, "a", 1), PEER}}},
    {"no ranks", "unknown", "", "", "none of its processes had a rank",
     {{AT(-1, "a", 1), SEGV}}},

    /* Hangs, by the stacks. */
    {"a rank outside MPI", "hang", "2", "wwS", "ranks 0-1 are in reduce (a.out); rank 2 is in load",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG, WAITING},
      {AT(2, "a", 1), HANG, LOADING}},
     {"by the stacks alone"}},
    {"the odd stack", "request", "0", "Srr", "rank 0 is in load",
     {{AT(0, "a", 1), DUMP, LOADING}, {AT(1, "a", 1), DUMP, COMPUTING},
      {AT(2, "a", 1), DUMP, COMPUTING}},
     {"by the stacks alone"}},
    {"more outside MPI than inside", "hang", "0", "Srr", "rank 0 is in reduce",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG, COMPUTING},
      {AT(2, "a", 1), HANG, COMPUTING}},
     {"by the stacks alone"}},
    {"no rank stands out", "request", "", "rrr", "1 more is elsewhere; no rank stands out",
     {{AT(0, "a", 1), DUMP, LOADING}, {AT(1, "a", 1), DUMP, COMPUTING}, {AT(2, "a", 1), DUMP}}},
    {"a rank without a stack", "hang", "", "wr", "rank 1 is in an unknown place",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG}}},
    {"the newest dump counts", "request", "", "ww", "no rank stands out",
     {{AT(0, "a", 1), DUMP, LOADING}, {AT(0, "a", 2), DUMP, WAITING},
      {AT(1, "a", 2), DUMP, WAITING}}},
    {"the program speaks for its script", "hang", "", "ww", "ranks 0-1 are in reduce",
     {{AT(0, "a", 1), HANG, IN(4, "wait"), .stack.waits_for_child = true},
      {AT(0, "a", 1), CHILD, HANG, WAITING}, {AT(1, "a", 1), HANG, WAITING}}},

    /* Hangs, by the MPI adapter. */
    {"a rank that has not entered the collective", "hang", "1", "wS",
     "rank 1 finished #4 and is in load",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, LOADING, AFTER_BARRIER(4)}}},
    {"a chain of waits", "hang", "2", "wwS", "rank 2 finished MPI_Barrier and is in load",
     {{AT(0, "a", 1), HANG, RECEIVE(1)}, {AT(1, "a", 1), HANG, RECEIVE(2)},
      {AT(2, "a", 1), HANG, LOADING, AFTER_BARRIER(0)}}},
    {"a rank before MPI_Init, and an unknown one", "hang", "1", "wS?", "rank 1 is in load",
     {{AT(0, "a", 1), HANG, BARRIER(1)}, {AT(1, "a", 1), HANG, LOADING}}},
    {"the awaited rank is unknown", "hang", "2", "wwS",
     "nothing is known of rank 2, which they wait for",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, BARRIER(5)}}},
    {"many ranks are unknown", "hang", "", "ww??", "no rank stands out",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, BARRIER(5)}}},
    {"the counts show nothing, and the stacks do", "hang", "1", "wS", "rank 1 finished #5",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, LOADING, AFTER_BARRIER(5)}}},
    {"another collective", "mismatch", "0", "Sww",
     "mismatched collectives at #5: ranks 1-2 called MPI_Barrier; "
     "rank 0 called MPI_Bcast with root 0",
     {{AT(0, "a", 1), HANG, COLLECTIVE("MPI_Bcast", 5, "MPI_Bcast@0")},
      {AT(1, "a", 1), HANG, BARRIER(5)}, {AT(2, "a", 1), HANG, BARRIER(5)}}},
    {"an earlier mismatch without a majority", "mismatch", "0,1", "SS", "at #4 of a communicator",
     {{AT(0, "a", 1), DUMP, COLLECTIVE_ON(9, "MPI_Barrier", 5, "MPI_Barrier MPI_Bcast@0")},
      {AT(1, "a", 1), DUMP, COLLECTIVE_ON(9, "MPI_Barrier", 5, "MPI_Barrier MPI_Bcast@1")}}},
    {"a deadlock with an odd call", "deadlock", "2", "wwS",
     "deadlock: ranks 0-1 are in MPI_Barrier",
     {{AT(0, "a", 1), HANG, BARRIER(1)}, {AT(1, "a", 1), HANG, BARRIER(1)},
      {AT(2, "a", 1), HANG, RECEIVE(0)}}},
    {"a deadlock in one call", "deadlock", "0,1", "SS", "deadlock: ranks 0-1 are in MPI_Recv",
     {{AT(0, "a", 1), HANG, RECEIVE(1)}, {AT(1, "a", 1), HANG, RECEIVE(0)}}},
    {"a dump proves no deadlock", "request", "0,1", "SS", "ranks 0-1 are in MPI_Recv",
     {{AT(0, "a", 1), DUMP, RECEIVE(1)}, {AT(1, "a", 1), DUMP, RECEIVE(0)}}},

    /* A hang and an end. */
    {"a failure explains the hang after it", "crash", "1", "?S", "rank 1 on a failed first",
     {{AT(0, "a", 9), HANG, WAITING}, {AT(1, "a", 1), SEGV}}},
    {"the first of two failures precedes the hang", "exit", "1", "FS", "rank 1 on a failed first",
     {{AT(0, "a", 5), HANG, WAITING}, {AT(0, "a", 9), ABORT}, {AT(1, "a", 1), EXIT(1)}}},
    {"by the clock of the failure's own host", "hang", "", "ww", "no rank stands out",
     {{AT(0, "a", 9), HANG, WAITING}, {AT(1, "b", 1), HANG, WAITING}, {AT(1, "b", 2), KILLED}},
     {"they had not moved on"}},
    {"cancelled where a dump found it", "hang", "1", "wS", "rank 1 is in load",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(1, "a", 1), DUMP, LOADING},
      {AT(1, "a", 9), TERM(0), LOADING}},
     {"by the stacks alone", "they had not moved on"}},
    {"the suspect has moved on", "terminated", "", "?t", "no known rank is to blame",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG, LOADING},
      {AT(1, "a", 9), TERM(0), COMPUTING}},
     {"it does not explain the end"}},
    {"the suspect has logged since", "terminated", "", "?t", "no known rank is to blame",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(1, "a", 1), DUMP, LOADING},
      {AT(1, "a", 9), TERM(0), LOADING, .last_record_ns = 5 * NS_PER_MS}}},
    {"a dump in which nobody stood out", "terminated", "", "t", "from outside",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(0, "a", 9), TERM(0), WAITING}}},
    {"a fault after a hang", "crash", "0", "S?", "rank 0 on a failed first",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(0, "a", 9), SEGV}, {AT(1, "a", 1), HANG, LOADING}},
     {"it does not explain the end"}},

    /* Notes on GPUs. */
    {"another rank's GPU error", "crash", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), ABORT}, {AT(1, "a", 2), PEER, .gpu_error = "bad address"}},
     {"rank 1 had a fatal GPU error, which may be the cause: bad address"}},
    {"broken GPUs", "crash", "0", "Scccc", "rank 0",
     {{AT(0, "a", 1), SEGV, BROKEN_GPU("x")}, {AT(1, "a", 2), PEER, BROKEN_GPU("x")},
      {AT(2, "a", 2), PEER, BROKEN_GPU("y")}, {AT(3, "b", 2), PEER, BROKEN_GPU("x")},
      {AT(4, "b", 2), PEER, BROKEN_GPU("y")}},
     {"hardware fault on a, GPU x: Xid 79, lost", "on a, GPU y", "on b, GPU x", "on 1 more GPUs"}},
    /* clang-format on */
};

/* Fills in what a row leaves out. An incident's id is its index in the row. */
static size_t complete_facts(const struct row *row, struct incident_facts *facts,
                             struct incident *incidents) {
    static const char *const ids[ARRAY_SIZE(row->incidents)] = {"0", "1", "2", "3", "4", "5", "6"};
    size_t count = 0;
    for (; count < ARRAY_SIZE(ids) && row->incidents[count].host; count++) {
        struct incident_facts *each = &facts[count];
        *each = row->incidents[count];
        incidents[count] = (struct incident){.id = ids[count]};
        each->incident = &incidents[count];
        each->job = "job";
        each->launch.size = (int32_t)strlen(row->states);
        each->pid = each->pid ? each->pid : 100 + each->rank;
        each->exit_code = each->reason == REASON_EXIT ? each->exit_code : -1;
        each->has_stack = each->stack.key || !facts_is_end(each);
    }
    return count;
}

static void assert_verdict(const struct row *row, const struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    auto_free char *suspects = xstrdup("");
    for (size_t i = 0; i < finding->suspects.count; i++) {
        auto_free char *rank = string_printf("%s%d", i ? "," : "", finding->suspects.ranks[i]);
        suspects = reconcat(suspects, suspects, rank, NULL);
    }
    suspects = reconcat(suspects, suspects, finding->order_is_uncertain ? "?" : "", NULL);
    auto_free char *states = xcalloc(verdict->job->size + 1, 1);
    for (size_t i = 0; i < verdict->job->size; i++)
        states[i] = state_letters[finding->ranks[i].state];
    assert_string_equal(cause_name(finding->cause), row->cause);
    assert_string_equal(suspects, row->suspects);
    assert_string_equal(states, row->states);
    assert_contains(finding->headline, row->headline);
    size_t count = 0;
    while (count < ARRAY_SIZE(row->notes) && row->notes[count])
        count++;
    assert_int_equal(finding->note_count, count);
    for (size_t i = 0; i < count; i++)
        assert_contains(finding->notes[i].text, row->notes[i]);
}

static void judge_row(void **state) {
    const struct row *row = *state;
    struct incident_facts facts[ARRAY_SIZE(row->incidents)];
    struct incident incidents[ARRAY_SIZE(row->incidents)];
    struct job job = job_of(facts, complete_facts(row, facts, incidents));
    struct verdict verdict;
    job_index_ranks(&job);
    verdict_judge(&verdict, &job);
    assert_verdict(row, &verdict);
    verdict_done(&verdict);
    job_done(&job);
}

int main(void) {
    struct CMUnitTest tests[ARRAY_SIZE(rows)];
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        tests[i] = (struct CMUnitTest){
            .name = rows[i].name, .test_func = judge_row, .initial_state = (void *)&rows[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
