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
#define LEAVES(library) EXIT(0), .is_early_exit = true, .joined = LIBRARY_##library
#define RAISES(text) EXCEPTION, .message = (text)
#define BEGUN(ms, code) .begun_ns = (ms)*NS_PER_MS, .begun_code = (code)
#define TIMES_OUT RAISES("RuntimeError: [/gloo/a.cc:7] Timed out waiting 8000ms for recv"), WAITING
#define LOSES_PEER RAISES("RuntimeError: [/gloo/a.cc:7] Connection closed by peer [::1]:9"), WAITING
#define TRUNCATED MPI_ABORT, WAITING, .message = "Fatal error in MPI_Bcast: Message truncated"
#define SAYS(line) .words.text = (line), .words.is_error = true
/* It recorded at that pace until that time. */
#define SILENT(pause_ms, ms) \
    .words.rhythm = {9, 1, (ms)*NS_PER_MS, (pause_ms)*NS_PER_MS, (pause_ms)*NS_PER_MS}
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
#define READING LOADING, .stack.is_blocked = true
#define IMPORTING IN(5, "_find_and_load"), .stack.is_importing = true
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
    const char *suspects; /* the likeliest first; a last "?" means likely, and not certain */
    const char *states;   /* a letter for each rank of the job */
    const char *headline; /* a part of it */
    struct incident_facts incidents[7];
    const char *notes[4]; /* a part of each */
} rows[] = {
    /* clang-format off */
    /* Causes. */
    {"a crash and its peers", "crash", "1", "cSc", "rank 1 on a crashed by SIGSEGV in load (a.out)",
     {{AT(0, "a", 2), PEER, WAITING}, {AT(1, "a", 1), SEGV, LOADING},
      {AT(2, "a", 2), PEER, WAITING}}},
    {"on one host the first cause counts", "exit", "1", "FS", "exited with code 3",
     {{AT(0, "a", 2), SEGV}, {AT(1, "a", 1), EXIT(3)}}},
    {"out of memory", "oom", "0", "Sc", "ran out of memory",
     {{AT(0, "a", 1), OOM}, {AT(1, "a", 2), TERM(7)}}},
    {"an exception", "crash", "0?", "S?", "raised an exception: ValueError: no label",
     {{AT(0, "a", 1), RAISES("ValueError: no label")}}},
    {"the program's own timeout is a cause", "crash", "0", "Sc", "Timed out waiting for S3",
     {{AT(0, "a", 1), RAISES("OSError: Timed out waiting for S3")}, {AT(1, "a", 2), PEER, LOADING}}},
    {"MPI_Abort", "abort", "0", "S", "called MPI_Abort: ERROR: no mesh",
     {{AT(0, "a", 1), MPI_ABORT, SAYS("ERROR: no mesh")}}},
    {"a wrong argument to MPI", "abort", "0?", "S?", "met a fatal MPI error",
     {{AT(0, "a", 1), MPI_ABORT, WAITING, .message = "MPI_ERR_RANK: invalid rank"}}},
    {"a clean exit beside a crash", "crash", "1", "fS", "rank 1",
     {{AT(0, "a", 1), CLEAN_EXIT}, {AT(1, "a", 2), SEGV}}},
    {"a fault counts before another host's earlier abort", "crash", "1", "FS", "rank 1 on b",
     {{AT(0, "a", 1), ABORT}, {AT(1, "b", 9), SEGV}}},
    {"an exit after a GPU error is a fault", "exit", "1", "FS", "after a GPU error: bad address",
     {{AT(0, "a", 1), ABORT}, {AT(1, "b", 9), EXIT(1), .gpu_error = "bad address"}}},
    {"unlike causes on two hosts", "exit", "1,0?", "SS", "rank 1 on b exited",
     {{AT(0, "a", 2), ABORT}, {AT(1, "b", 1), EXIT(3)}}},
    {"a cause counts before an earlier symptom", "crash", "1", "cS", "ValueError",
     {{AT(0, "a", 1), LOSES_PEER}, {AT(1, "a", 2), PEER, LOADING},
      {AT(1, "a", 9), RAISES("ValueError")}}},
    {"a failure is dated when it began", "exit", "1", "FS", "exited with code 1",
     {{AT(0, "a", 5), ABORT}, {AT(1, "a", 6), PEER, WAITING, BEGUN(1, 1)}}},
    {"a handler's exit is imposed", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 1), EXIT(1), .was_asked_to_end = true}, {AT(1, "a", 2), TERM(0)}}},

    /* Early exits. */
    {"before MPI_Finalize", "exit", "1", "cS", "code 0 before MPI_Finalize",
     {{AT(0, "a", 1), KILLED}, {AT(1, "b", 2), LEAVES(MPI)}}},
    {"no rank calls MPI_Finalize", "none", "", "ff", "no rank failed",
     {{AT(0, "a", 1), LEAVES(MPI)}, {AT(1, "a", 2), LEAVES(MPI)}}, {"every rank exited"}},
    {"while the process group needs it", "exit", "1", "cS", "before its peers were done",
     {{AT(0, "a", 2), LOSES_PEER}, {AT(1, "a", 1), LEAVES(TORCH)}}},
    {"a rank that had finished is innocent of a crash", "crash", "0", "Sf", "rank 0",
     {{AT(0, "a", 9), RAISES("OSError")}, {AT(1, "a", 1), LEAVES(TORCH)}}},
    {"and of a time limit", "terminated", "", "tf", "from outside",
     {{AT(0, "a", 9), TERM(0), LOADING}, {AT(1, "a", 1), LEAVES(TORCH)}}},
    {"most had finished", "unknown", "", "cff", "no rank stands out",
     {{AT(0, "a", 9), LOSES_PEER}, {AT(1, "a", 1), LEAVES(TORCH)}, {AT(2, "a", 1), LEAVES(TORCH)}},
     {"a call too many"}},

    /* Symptoms. */
    {"the others timed out", "hang", "1", "cSc", "rank 1 on a was stuck in load",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "a", 2), PEER, LOADING}, {AT(2, "a", 2), PEER, WAITING}}},
    {"a rank that waited and then failed follows", "hang", "1", "cSF", "was stuck",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "a", 2), PEER, LOADING}, {AT(2, "a", 2), PEER, WAITING},
      {AT(2, "a", 3), EXIT(1)}}},
    {"a watchdog's line before the end", "hang", "1", "cS", "was stuck",
     {{AT(0, "a", 1), TERM(0), COMPUTING, SAYS("Watchdog caught collective operation timeout")},
      {AT(1, "b", 2), ABORT, LOADING, SAYS("due to collective timeout or exception")}}},
    {"the only rank without a timeout", "hang", "2?", "ccS", "rank 2 on c was stuck",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "b", 1), TIMES_OUT}, {AT(2, "c", 2), KILLED}}},
    {"two ranks without a timeout or a stack", "hang", "", "ccc", "no rank stands out",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "b", 2), KILLED}, {AT(2, "c", 2), KILLED}},
     {"a rank that was killed"}},
    {"all timed out", "hang", "", "cc", "Timed out waiting",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "b", 1), TIMES_OUT}}, {"the network"}},
    {"a lost connection does not blame a rank at work", "lost", "2?", "ccS", "rank 2 left nothing",
     {{AT(0, "a", 1), LOSES_PEER}, {AT(1, "a", 2), PEER, COMPUTING}}},
    {"a node with only victims", "unknown", "", "c??", "only victims",
     {{AT(0, "a", 1), LOSES_PEER}}},
    {"an unknown error inside a collective", "unknown", "", "F?", "only victims",
     {{AT(0, "a", 1), RAISES("RuntimeError: a new kind"), WAITING}}},
    {"such an error beside the only kill", "killed", "0?", "SFc", "rank 0 on a",
     {{AT(0, "a", 1), KILLED}, {AT(1, "b", 2), ABORT, WAITING}, {AT(2, "c", 9), TERM(0), WAITING}}},
    {"such an error, and the rest were killed", "unknown", "", "cF", "no rank stands out",
     {{AT(0, "a", 1), KILLED}, {AT(1, "b", 2), ABORT, WAITING}}, {"killed"}},
    {"such an error while the others live", "crash", "1?", "cS", "rank 1",
     {{AT(0, "a", 3), PEER, WAITING}, {AT(1, "a", 2), ABORT, WAITING}}},
    {"such errors do not outvote a cause", "crash", "2", "FFS", "rank 2",
     {{AT(0, "a", 1), ABORT, WAITING}, {AT(1, "b", 1), ABORT, WAITING}, {AT(2, "c", 9), SEGV}}},
    {"all were waiting for a rank that left nothing", "lost", "2?", "ccS", "were all waiting",
     {{AT(0, "a", 1), TERM(0), WAITING}, {AT(1, "b", 1), TERM(0), WAITING}}},
    {"two receivers find the wrong size", "mismatch", "1?", "cSc", "rank 1 on a sent",
     {{AT(0, "a", 1), TRUNCATED}, {AT(1, "a", 2), PEER, COMPUTING}, {AT(2, "a", 2), TRUNCATED}}},
    {"one receiver may be wrong itself", "mismatch", "", "cc", "rank 0 got a message",
     {{AT(0, "a", 1), TRUNCATED}, {AT(1, "a", 2), PEER, COMPUTING}}},

    /* All failed alike. */
    {"the same crash on two hosts", "common", "", "FF", "all ranks failed alike",
     {{AT(0, "a", 2), SEGV, LOADING}, {AT(1, "b", 1), SEGV, LOADING}}},
    {"only one rank prints the message", "common", "", "FFF", "ERROR: Lost atoms",
     {{AT(0, "a", 3), PEER, IN(6, "Error::all"), SAYS("ERROR: Lost atoms")},
      {AT(1, "a", 1), EXIT(1), IN(6, "Error::all")}, {AT(2, "a", 3), PEER, IN(6, "Error::all")}}},
    {"a silent exit after MPI_Finalize", "common", "", "FFF", "ERROR: bad cell",
     {{AT(0, "a", 1), EXIT(1), .joined = LIBRARY_MPI, .has_left = true},
      {AT(1, "a", 2), PEER, SAYS("ERROR: bad cell")}, {AT(2, "a", 2), PEER, WAITING}}},
    {"the others were still importing", "common", "", "FF", "ImportError",
     {{AT(0, "a", 2), PEER, IMPORTING}, {AT(1, "a", 1), RAISES("ImportError")}}},
    {"the others had got past the import", "crash", "1", "cS", "ImportError",
     {{AT(0, "a", 2), PEER, WAITING}, {AT(1, "a", 1), RAISES("ImportError")}}},
    {"the same function is not the same way", "exit", "1", "cS", "rank 1",
     {{AT(0, "a", 2), PEER, COMPUTING}, {AT(1, "a", 1), EXIT(1), COMPUTING}}},
    {"a majority that follows another cause", "crash", "0", "SFF", "rank 0",
     {{AT(0, "a", 1), SEGV}, {AT(1, "b", 2), EXIT(1)}, {AT(2, "c", 2), EXIT(1)}}},

    /* Kills and requests to end. */
    {"killed while the others live", "killed", "0", "Scc", "rank 0",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 2), PEER}, {AT(2, "a", 3), KILLED}}},
    {"killed long before the others", "killed", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 900), KILLED}}},
    {"another host's cause explains a kill", "abort", "1", "cS", "rank 1",
     {{AT(0, "a", 1), KILLED}, {AT(1, "b", 9), MPI_ABORT}}},
    {"a kill that a victim noticed first", "killed", "1", "cS", "was ended by SIGKILL",
     {{AT(0, "a", 1), LOSES_PEER}, {AT(1, "a", 2), PEER, .signal = SIGKILL}}},
    {"a kill alone on its host, with ranks unknown", "killed", "", "t?", "no known rank",
     {{AT(0, "a", 1), KILLED}}, {"may have ended first"}},
    {"vanished alone", "unknown", "0?", "Sc", "no known cause",
     {{AT(0, "a", 1), VANISHED}, {AT(1, "a", 2), TERM(0)}}},
    {"cancelled on one host, and killed by the launcher on another", "terminated", "", "tt",
     "from outside", {{AT(0, "a", 1), TERM(7)}, {AT(1, "b", 2), KILLED}}},
    {"killed together", "killed", "1?", "cS", "rank 1 on a",
     {{AT(0, "a", 2), KILLED}, {AT(1, "a", 1), KILLED}}},
    {"killed together on two hosts", "killed", "", "tt", "no rank stands out",
     {{AT(0, "a", 2), KILLED}, {AT(1, "b", 1), KILLED}}},
    {"killed together under Slurm", "killed", "", "tt", "no rank stands out",
     {{AT(0, "a", 1), KILLED, UNDER_SLURM}, {AT(1, "a", 2), KILLED, UNDER_SLURM}}},
    {"one host killed, another terminated", "terminated", "", "ttt", "from outside",
     {{AT(0, "a", 1), KILLED}, {AT(1, "a", 2), KILLED}, {AT(2, "b", 3), TERM(0)}}},
    {"terminated by one sender", "terminated", "", "tt", "the job was terminated from outside",
     {{AT(0, "a", 1), TERM(7)}, {AT(1, "a", 2), TERM(7)}}},
    {"terminated on each host by its own sender", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 1), TERM(7)}, {AT(1, "b", 2), TERM(8)}}},
    {"terminated, and a rank is unknown", "terminated", "", "tt?", "no known rank is to blame",
     {{AT(0, "a", 1), TERM(7)}, {AT(1, "a", 2), TERM(7)}},
     {"nothing is known may have ended first"}},
    {"exit codes that answer SIGTERM", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 1), EXIT(143)}, {AT(1, "a", 2), EXIT(143)}}},
    {"terminated by another sender than the rest", "terminated", "0", "Sc", "ended by SIGTERM",
     {{AT(0, "a", 1), TERM(8)}, {AT(1, "a", 2), TERM(7)}}},
    {"terminated itself while the others live", "terminated", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), TERM(-1)}, {AT(1, "a", 2), PEER}, {AT(1, "a", 3), TERM(-1)}}},
    {"terminated itself with nobody left", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 1), TERM(-1)}, {AT(1, "a", 2), TERM(7)}}},

    /* A time limit. */
    {"after a long silence", "hang", "1?", "cS", "rank 1 on b was stuck in load",
     {{AT(0, "a", 9000), TERM(0), WAITING, SILENT(10, 100)}, {AT(1, "b", 9000), TERM(0), READING}}},
    {"in a usual pause", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 9000), TERM(0), WAITING, SILENT(2000, 5000)},
      {AT(1, "b", 9000), TERM(0), READING}}},
    {"a silent job that computes", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 9000), TERM(0), WAITING, SILENT(10, 100)},
      {AT(1, "b", 9000), TERM(0), COMPUTING}}},
    {"a job that never prints", "terminated", "", "tt", "from outside",
     {{AT(0, "a", 9000), TERM(0), WAITING}, {AT(1, "b", 9000), TERM(0), READING}}},
    {"a stopped rank", "stopped", "1", "cS", "rank 1 on a was stopped",
     {{AT(0, "a", 1), TERM(0), WAITING}, {AT(1, "a", 2), PEER, WAITING, .is_stopped = true}}},
    {"a rank that was continued to be ended", "stopped", "1", "wS", "was stopped",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(1, "a", 1), DUMP, WAITING, .is_stopped = true},
      {AT(1, "a", 9), TERM(0), COMPUTING}}, {"had not moved on"}},
    {"a suspended job", "request", "", "ww", "no rank stands out",
     {{AT(0, "a", 1), DUMP, WAITING, .is_stopped = true},
      {AT(1, "a", 1), DUMP, WAITING, .is_stopped = true}}},

    /* A rank's children. */
    {"a failure that a script passed up", "crash", "0", "Sc", "a process of rank 0 on a crashed",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 2), EXIT(139), .failed_child_id = "0"},
      {AT(1, "a", 3), PEER}}},
    {"a script's exit after its program's symptom", "hang", "1", "cS", "was stuck",
     {{AT(0, "a", 1), CHILD, TIMES_OUT}, {AT(0, "a", 3), EXIT(1)}, {AT(1, "a", 2), PEER, LOADING}}},
    {"a child whose script was swept away", "crash", "0", "Sc", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 2), TERM(7)}, {AT(1, "a", 3), TERM(7)}}},
    {"a child that was killed", "killed", "0", "Sc", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, KILLED}, {AT(0, "a", 2), TERM(7)}, {AT(1, "a", 3), TERM(7)}}},
    {"children that were killed with their ranks", "killed", "", "tt", "no rank stands out",
     {{AT(0, "a", 1), CHILD, KILLED}, {AT(0, "a", 2), KILLED}, {AT(1, "b", 3), KILLED}}},
    {"a child's MPI_Abort", "abort", "0", "S", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, MPI_ABORT}, {AT(0, "a", 90000), TERM(7)}}},
    {"a child that its rank outlived", "exit", "1", "cS", "rank 1",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 3), PEER}, {AT(1, "a", 2), EXIT(1)}}},
    {"a child that failed long before", "terminated", "", "t", "from outside",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(0, "a", 90000), TERM(0)}}},
    {"a child that says less than its rank", "crash", "0", "S", "rank 0 on a crashed by SIGSEGV",
     {{AT(0, "a", 1), CHILD, EXIT(1)}, {AT(0, "a", 2), SEGV}}},
    {"a helper's crash before another program started", "exit", "0", "S", "exited with code 2",
     {{AT(0, "a", 1), CHILD, SEGV, .is_helper = true},
      {AT(0, "a", 3), EXIT(2), .started_ns = 2 * NS_PER_MS}}},
    {"a helper's crash that took its rank along", "crash", "0", "S", "a process of rank 0",
     {{AT(0, "a", 1), CHILD, SEGV, .is_helper = true}, {AT(0, "a", 3), EXIT(2)}}},
    {"a peer's snapshot speaks before its child's clean exit", "crash", "0", "Sc", "rank 0",
     {{AT(0, "a", 2), SEGV}, {AT(1, "a", 1), CHILD, CLEAN_EXIT}, {AT(1, "a", 3), PEER}}},

    /* No rank ended badly. */
    {"errors", "none", "", "??", "no rank is known to have failed",
     {{AT(0, "a", 2), ERROR}, {AT(1, "a", 1), ERROR}}, {"went on from an error"}},
    {"a helper that its rank went on from", "none", "", "?", "no rank is known",
     {{AT(0, "a", 1), CHILD, EXIT(1), .is_helper = true}}, {"went on from"}},
    {"a child's crash in a job that went on", "none", "", "rr", "no rank is known",
     {{AT(0, "a", 1), CHILD, SEGV}, {AT(1, "a", 2), PEER}}, {"went on from"}},
    {"clean exits", "none", "", "ff", "no rank failed",
     {{AT(0, "a", 1), CLEAN_EXIT}, {AT(1, "a", 1), CLEAN_EXIT}}},
    {"a clean exit, and a rank is unknown", "none", "", "f?", "no rank is known to have failed",
     {{AT(0, "a", 1), CLEAN_EXIT}}},
    {"only peers", "unknown", "", "c?", "the incident that explains these is missing",
     {{AT(0, "a", 1), PEER}}},
    {"no ranks", "unknown", "", "", "none of its processes had a rank",
     {{AT(-1, "a", 1), SEGV}}},

    /* Hangs, by the stacks. */
    {"a rank outside MPI", "hang", "2?", "wwS", "ranks 0-1 are in reduce (a.out); rank 2 is in load",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG, WAITING},
      {AT(2, "a", 1), HANG, LOADING}}},
    {"the odd stack", "request", "0?", "Srr", "rank 0 is in load",
     {{AT(0, "a", 1), DUMP, LOADING}, {AT(1, "a", 1), DUMP, COMPUTING},
      {AT(2, "a", 1), DUMP, COMPUTING}}},
    {"more outside MPI than inside", "hang", "0?", "Srr", "rank 0 is in reduce",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG, COMPUTING},
      {AT(2, "a", 1), HANG, COMPUTING}}},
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
    {"the awaited rank is unknown", "hang", "2?", "wwS",
     "nothing is known of rank 2, which they wait for",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, BARRIER(5)}}},
    {"many ranks are unknown", "hang", "", "ww??", "no rank stands out",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, BARRIER(5)}}},
    {"the counts show nothing, and the stacks do", "hang", "1?", "wS", "rank 1 finished #5",
     {{AT(0, "a", 1), HANG, BARRIER(5)}, {AT(1, "a", 1), HANG, LOADING, AFTER_BARRIER(5)}}},
    {"another collective", "mismatch", "0", "Sww",
     "mismatched collectives at #5: ranks 1-2 called MPI_Barrier; "
     "rank 0 called MPI_Bcast with root 0",
     {{AT(0, "a", 1), HANG, COLLECTIVE("MPI_Bcast", 5, "MPI_Bcast@0")},
      {AT(1, "a", 1), HANG, BARRIER(5)}, {AT(2, "a", 1), HANG, BARRIER(5)}}},
    {"an earlier mismatch without a majority", "mismatch", "0,1?", "SS", "at #4 of a communicator",
     {{AT(0, "a", 1), DUMP, COLLECTIVE_ON(9, "MPI_Barrier", 5, "MPI_Barrier MPI_Bcast@0")},
      {AT(1, "a", 1), DUMP, COLLECTIVE_ON(9, "MPI_Barrier", 5, "MPI_Barrier MPI_Bcast@1")}}},
    {"a deadlock with an odd call", "deadlock", "2?", "wwS",
     "deadlock: ranks 0-1 are in MPI_Barrier",
     {{AT(0, "a", 1), HANG, BARRIER(1)}, {AT(1, "a", 1), HANG, BARRIER(1)},
      {AT(2, "a", 1), HANG, RECEIVE(0)}}},
    {"a deadlock in one call", "deadlock", "0,1?", "SS", "deadlock: ranks 0-1 are in MPI_Recv",
     {{AT(0, "a", 1), HANG, RECEIVE(1)}, {AT(1, "a", 1), HANG, RECEIVE(0)}}},
    {"a dump proves no deadlock", "request", "0,1?", "SS", "ranks 0-1 are in MPI_Recv",
     {{AT(0, "a", 1), DUMP, RECEIVE(1)}, {AT(1, "a", 1), DUMP, RECEIVE(0)}}},

    /* A hang and an end. */
    {"a failure explains the hang after it", "crash", "1?", "?S", "rank 1 on a",
     {{AT(0, "a", 9), HANG, WAITING}, {AT(1, "a", 1), SEGV}}},
    {"the first of two failures precedes the hang", "exit", "1", "FS", "rank 1 on a",
     {{AT(0, "a", 5), HANG, WAITING}, {AT(0, "a", 9), ABORT}, {AT(1, "a", 1), EXIT(1)}}},
    {"by the clock of the failure's own host", "hang", "", "ww", "no rank stands out",
     {{AT(0, "a", 9), HANG, WAITING}, {AT(1, "b", 1), HANG, WAITING}, {AT(1, "b", 2), KILLED}},
     {"they had not moved on"}},
    {"cancelled where a dump found it", "hang", "1?", "wS", "rank 1 is in load",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(1, "a", 1), DUMP, LOADING},
      {AT(1, "a", 9), TERM(0), LOADING}},
     {"they had not moved on"}},
    {"the suspect has moved on", "terminated", "", "?t", "no known rank is to blame",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(1, "a", 1), HANG, LOADING},
      {AT(1, "a", 9), TERM(0), COMPUTING}},
     {"it does not explain the end", "may have ended first"}},
    {"the suspect has logged since", "terminated", "", "?t", "no known rank is to blame",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(1, "a", 1), DUMP, LOADING},
      {AT(1, "a", 9), TERM(0), LOADING, .last_record_ns = 5 * NS_PER_MS}},
     {"may have ended first"}},
    {"a dump in which nobody stood out", "terminated", "", "t", "from outside",
     {{AT(0, "a", 1), DUMP, WAITING}, {AT(0, "a", 9), TERM(0), WAITING}}},
    {"a fault after a hang", "crash", "0?", "S?", "rank 0 on a crashed",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(0, "a", 9), SEGV}, {AT(1, "a", 1), HANG, LOADING}},
     {"it does not explain the end"}},

    /* GPUs. */
    {"a GPU error in a rank that hung on", "crash", "1", "cS", "after a GPU error",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "a", 2), PEER, WAITING, .gpu_error = "bad address"}}},
    {"a broken GPU under a waiting rank", "hardware", "1?", "cS", "the GPU of rank 1 on b failed",
     {{AT(0, "a", 1), TIMES_OUT}, {AT(1, "b", 2), TERM(0), WAITING, BROKEN_GPU("x")}},
     {"hardware fault on b"}},
    {"another rank's GPU error", "crash", "0", "SF", "rank 0",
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
        each->words.signature = signature_of(each->message ?: each->words.text);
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
    suspects =
        reconcat(suspects, suspects, finding->confidence == CONFIDENCE_LIKELY ? "?" : "", NULL);
    auto_free char *states = xcalloc(verdict->job->size + 1, 1);
    for (size_t i = 0; i < verdict->job->size; i++)
        states[i] = state_letters[finding->ranks[i].state];
    assert_string_equal(cause_name(finding->cause), row->cause);
    assert_string_equal(suspects, row->suspects);
    assert_string_equal(states, row->states);
    assert_contains(finding->headline, row->headline);
    assert_int_equal(finding->confidence != CONFIDENCE_NONE, finding->suspects.count > 0);
    assert_true(finding->because_count || !finding->suspects.count);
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
