/* The verdict's rules, on jobs that are described as facts. No store is read. */
#include <signal.h>

#include "collectord/analysis/verdict.h"
#include "collectord/base/memory.h"
#include "shm/format/collectives.h"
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
#define WENT_DOWN(rank_) VANISHED, .lost_ranks = {(int32_t[]){rank_}, 1}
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

#define FOUND(kind_) \
    .node_finding = (&(struct incident_finding){.kind = FINDING_##kind_, .text = #kind_})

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

/*
 * What the recorders have counted: CALLS(groups, perhaps waits, perhaps more). Each wait began, and
 * the last call finished, at 1 ms. A group's `recent` is its last collectives, newest first.
 */
#define LIST(type, name, ...)                \
    .name##s = (struct type[]){__VA_ARGS__}, \
    .name##_count = sizeof((struct type[]){__VA_ARGS__}) / sizeof(struct type)
#define CALLS(...) .calls = (&(struct call_facts){.progress_ns = NS_PER_MS, __VA_ARGS__})
#define GROUPS(...) LIST(group_count, group, __VA_ARGS__)
#define WAITS(...) LIST(rank_call, wait, __VA_ARGS__)
#define CHANNELS(...) LIST(channel_count, channel, __VA_ARGS__)
#define USUALLY(ms) .usual_wait_ns = (ms)*NS_PER_MS /* NOLINT(bugprone-macro-parentheses) */
#define WORLD(size, count, recent) \
    { LIBRARY_MPI, WORLD_ID, count, size, -1, false, "", recent, "" }
#define SIZED(size, count, recent, sizes) \
    { LIBRARY_MPI, WORLD_ID, count, size, -1, false, "", recent, sizes }
#define PAIR(id, name, rank, count, sizes) \
    { LIBRARY_TORCH, id, count, 2, rank, false, name, "all_reduce", sizes }
#define ON_GPU(id, size, rank, count) \
    { LIBRARY_NCCL, id, count, size, rank, true, "", "AllReduce AllReduce AllReduce", "8 8 8" }
#define CALL(library, id, name_, state_, ...)                              \
    {                                                                      \
        LIBRARY_##library, {                                               \
            .name = (name_), .communicator = (id), .state = CALL_##state_, \
            .started_ns = NS_PER_MS, __VA_ARGS__                           \
        }                                                                  \
    }
#define IN_WORLD(name, count) CALL(MPI, WORLD_ID, name, AWAITED, .sequence = (count))
#define IN_PAIR(id, count) CALL(TORCH, id, "all_reduce", RUNNING, .sequence = (count))
#define FROM(rank, nth_)                                                      \
    CALL(MPI, WORLD_ID, "MPI_Recv", AWAITED, .direction = DIRECTION_RECEIVES, \
         .from = {true, rank}, .nth = (nth_))
#define TO(rank, nth_)                                                                         \
    CALL(MPI, WORLD_ID, "MPI_Send", AWAITED, .direction = DIRECTION_SENDS, .to = {true, rank}, \
         .nth = (nth_))
#define WITH(peer, sent, received)                 \
    {                                              \
        GROUP_KEY(LIBRARY_MPI, 0), peer, {sent}, { \
            received                               \
        }                                          \
    }
#define COLLECTIVE(size, name, count, recent, ...) \
    WAITING, CALLS(GROUPS(WORLD(size, count, recent)), WAITS(IN_WORLD(name, count)), __VA_ARGS__)
#define BARRIER(size, count, ...) COLLECTIVE(size, "MPI_Barrier", count, "MPI_Barrier", __VA_ARGS__)
#define RECEIVE(size, from) WAITING, CALLS(GROUPS(WORLD(size, 0, "")), WAITS(FROM(from, 1)))
#define AFTER_BARRIER(size, count) CALLS(GROUPS(WORLD(size, count, "MPI_Barrier")))
#define QUEUED(...) CALLS(GROUPS(__VA_ARGS__), .current = CALL(NCCL, 6, "AllReduce", QUEUED))
/* Within the last 10 s it waited for each of the world's last three collectives, that long. */
#define WAITED(a, b, c)                                                                    \
    CALLS(GROUPS(WORLD(3, 3, "")), .span_ns = 10 * NS_PER_SECOND, USUALLY(b),              \
          .waited_ns = ((a) + (b) + (c)) * NS_PER_MS,                                      \
          LIST(past_wait, long_wait, {GROUP_KEY(LIBRARY_MPI, WORLD_ID), 1, (a)*NS_PER_MS}, \
               {GROUP_KEY(LIBRARY_MPI, WORLD_ID), 2, (b)*NS_PER_MS},                       \
               {GROUP_KEY(LIBRARY_MPI, WORLD_ID), 3, (c)*NS_PER_MS}))
#define LATE 9001
#define HOURS_LATER (4L * 3600 * 1000)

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
    const char *advice;   /* and the first suspect host; NULL: not checked */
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
    {"a step's silent host is named", "lost", "2?", "ccS", "rank 2 on n10 left nothing",
     {{AT(0, "n08.site", 1), LOSES_PEER, UNDER_SLURM, .nodes = "n[08-10]"},
      {AT(1, "x", 1), LOSES_PEER, UNDER_SLURM, .nodes = "n[08-10]", .node = "n09"}}, {NULL}, "retry n10"},
    {"hosts in several brackets", "lost", "2?", "ccS", "rank 2 on r2n1-ib left nothing",
     {{AT(0, "a", 1), LOSES_PEER, UNDER_SLURM, .nodes = "a,r[1,2]n[1]-ib"},
      {AT(1, "r1n1-ib", 1), LOSES_PEER, UNDER_SLURM, .nodes = "a,r[1,2]n[1]-ib"}}},
    {"a host that mpirun may not have used", "lost", "2?", "ccS", "rank 2 left nothing",
     {{AT(0, "a", 1), LOSES_PEER, .nodes = "a,b"}, {AT(1, "a", 1), LOSES_PEER, .nodes = "a,b"}}, {NULL}, "retry "},
    {"a host that is not on the list", "lost", "2?", "ccS", "rank 2 left nothing",
     {{AT(0, "a", 1), LOSES_PEER, UNDER_SLURM, .nodes = "a,b"},
      {AT(1, "c", 1), LOSES_PEER, UNDER_SLURM, .nodes = "a,b"}}},
    {"a list of hosts past the limit", "lost", "1?", "cS", "rank 1 left nothing",
     {{AT(0, "n1", 1), LOSES_PEER, UNDER_SLURM, .nodes = "n[1-999999999][1-999999999]"}}},
    {"a host that went down outweighs a hang", "lost", "1", "?S", "b went down, with rank 1",
     {{AT(0, "a", 1), HANG, WAITING}, {AT(-1, "b", 9), WENT_DOWN(1)}}, {NULL}, "retry b"},
    {"a crash before a host went down", "crash", "0?", "S?", "rank 0 on a crashed",
     {{AT(0, "a", 1), SEGV}, {AT(-1, "b", 9), WENT_DOWN(1)}}},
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

    /* Hangs, by the recorded calls. */
    {"a rank that has not entered the collective", "hang", "1", "wS",
     "rank 0 has waited 9 s in MPI_Barrier #5; rank 1 finished #4 and is in load",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5)}, {AT(1, "a", LATE), HANG, LOADING, AFTER_BARRIER(2, 4)}}},
    {"a chain of waits", "hang", "2", "wwS", "rank 1 has waited 9 s in MPI_Recv from rank 2; rank 0",
     {{AT(0, "a", LATE), HANG, RECEIVE(3, 1)}, {AT(1, "a", LATE), HANG, RECEIVE(3, 2)},
      {AT(2, "a", LATE), HANG, LOADING, AFTER_BARRIER(3, 0)}}},
    {"through the groups of a grid", "hang", "3", "wwwS", "rank 1 has waited 9 s in all_reduce #7 (group dp)",
     {{AT(0, "a", LATE), HANG, WAITING, CALLS(GROUPS(PAIR(2, "tp", 0, 7, ""), PAIR(6, "dp", 0, 7, "")), WAITS(IN_PAIR(6, 7)))},
      {AT(1, "a", LATE), HANG, WAITING, CALLS(GROUPS(PAIR(2, "tp", 1, 7, ""), PAIR(7, "dp", 0, 7, "")), WAITS(IN_PAIR(7, 7)))},
      {AT(2, "b", LATE), HANG, WAITING, CALLS(GROUPS(PAIR(3, "tp", 0, 7, ""), PAIR(6, "dp", 1, 6, "")), WAITS(IN_PAIR(3, 7)))},
      {AT(3, "b", LATE), HANG, LOADING, CALLS(GROUPS(PAIR(3, "tp", 1, 6, ""), PAIR(7, "dp", 1, 6, "")))}}},
    {"a rank before MPI_Init, and an unknown one", "hang", "1", "wS?", "rank 1 is in load",
     {{AT(0, "a", LATE), HANG, BARRIER(3, 1)}, {AT(1, "a", LATE), HANG, LOADING}}},
    {"the awaited rank is unknown", "hang", "2?", "wwS",
     "nothing is known of rank 2, which they wait for",
     {{AT(0, "a", LATE), HANG, BARRIER(3, 5)}, {AT(1, "a", LATE), HANG, BARRIER(3, 5)}}},
    {"many ranks are unknown", "hang", "", "ww??", "no rank stands out",
     {{AT(0, "a", LATE), HANG, BARRIER(4, 5)}, {AT(1, "a", LATE), HANG, RECEIVE(4, 3)}}},
    {"the counts show nothing, and the stacks do", "hang", "1?", "wS", "rank 1 is in load",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5)}, {AT(1, "a", LATE), HANG, LOADING, AFTER_BARRIER(2, 5)}}},
    {"all have entered the call", "hang", "", "ww", "ranks 0-1 have waited 9 s in MPI_Barrier #5; no rank",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5)}, {AT(1, "a", LATE), HANG, BARRIER(2, 5)}}, {"the network"}},
    {"a dump in a short wait", "request", "", "wr", "no rank stands out",
     {{AT(0, "a", 200), DUMP, BARRIER(2, 5)}, {AT(1, "a", 200), DUMP, LOADING, AFTER_BARRIER(2, 4)}}},
    {"a dump in a usual wait", "request", "", "wr", "no rank stands out",
     {{AT(0, "a", LATE), DUMP, BARRIER(2, 5, USUALLY(8000))},
      {AT(1, "a", LATE), DUMP, LOADING, AFTER_BARRIER(2, 4)}}},
    {"a spare rank waits for one that goes on", "terminated", "", "tt", "from outside",
     {{AT(0, "a", LATE), TERM(0), RECEIVE(2, 1)},
      {AT(1, "a", LATE), TERM(0), COMPUTING,
       .calls = &(struct call_facts){GROUPS(WORLD(2, 0, "")), .progress_ns = 8900 * NS_PER_MS}}}},
    {"a master waits for all its workers", "request", "", "wrr", "no rank stands out",
     {{AT(0, "a", LATE), DUMP, WAITING, CALLS(GROUPS(WORLD(3, 0, "")), WAITS(FROM(1, 1), FROM(2, 1)))},
      {AT(1, "a", LATE), DUMP, COMPUTING, AFTER_BARRIER(3, 0)},
      {AT(2, "a", LATE), DUMP, COMPUTING, AFTER_BARRIER(3, 0)}}},
    {"a master waits for any worker, and one is left", "request", "2?", "wwS", "in MPI_Recv from any rank",
     {{AT(0, "a", LATE), DUMP, WAITING,
       CALLS(GROUPS(WORLD(3, 0, "")), WAITS(CALL(MPI, WORLD_ID, "MPI_Recv", AWAITED, .direction = DIRECTION_RECEIVES)))},
      {AT(1, "a", LATE), DUMP, RECEIVE(3, 0)}, {AT(2, "a", LATE), DUMP, LOADING, AFTER_BARRIER(3, 0)}}},
    {"the awaited rank is in a call that is not recorded", "hang", "", "ccc", "rank 2 is in reduce, which is not recorded",
     {{AT(0, "a", LATE), TERM(0), BARRIER(3, 5)}, {AT(1, "a", LATE), TERM(0), BARRIER(3, 5)},
      {AT(2, "a", LATE), TERM(0), WAITING, AFTER_BARRIER(3, 4)}}},
    {"a spare rank waits, and another is between two calls", "request", "", "wr", "no rank stands out",
     {{AT(0, "a", LATE), DUMP, BARRIER(2, 5)},
      {AT(1, "a", LATE), DUMP, COMPUTING,
       .calls = &(struct call_facts){GROUPS(WORLD(2, 4, "")), .progress_ns = 8990 * NS_PER_MS}}}},
    {"dumps that are hours apart", "request", "", "?w", "no rank stands out",
     {{AT(0, "a", LATE), DUMP, LOADING, AFTER_BARRIER(2, 4)},
      {AT(1, "b", HOURS_LATER), DUMP, WAITING,
       .calls = &(struct call_facts){GROUPS(WORLD(2, 900, "")), .progress_ns = HOURS_LATER * NS_PER_MS}}},
     {"1 rank was saved at another time"}},
    {"dumps that are hours apart, in one wait", "request", "0?", "Sw", "rank 0 finished #4",
     {{AT(0, "a", LATE), DUMP, LOADING, AFTER_BARRIER(2, 4)}, {AT(1, "b", HOURS_LATER), DUMP, BARRIER(2, 5)}}},
    {"a stall that the job outlived", "none", "", "??", "no rank is known to have failed",
     {{AT(0, "a", LATE), .reason = REASON_STALL, .is_outlived = true, BARRIER(2, 5)},
      {AT(1, "a", LATE), .reason = REASON_STALL, .is_outlived = true, LOADING, AFTER_BARRIER(2, 4)}}},

    /* The end of a job, by the recorded calls. */
    {"a time limit in a long wait", "hang", "1?", "cS", "rank 1 finished #4 and is in load",
     {{AT(0, "a", LATE), TERM(0), BARRIER(2, 5)}, {AT(1, "b", LATE), TERM(0), LOADING, AFTER_BARRIER(2, 4)}}},
    {"a time limit in a usual wait", "terminated", "", "tt", "from outside",
     {{AT(0, "a", LATE), TERM(0), BARRIER(2, 5, USUALLY(8000)), SILENT(10, 100)},
      {AT(1, "b", LATE), TERM(0), READING, AFTER_BARRIER(2, 4)}}},
    {"all were killed, and have no stacks", "hang", "1?", "cS", "rank 1 finished #4 and is in no recorded call",
     {{AT(0, "a", LATE), KILLED, CALLS(GROUPS(WORLD(2, 5, "")), WAITS(IN_WORLD("MPI_Barrier", 5)))},
      {AT(1, "b", LATE), KILLED, AFTER_BARRIER(2, 4)}}},
    {"the program's own watchdog ends a waiting rank", "hang", "1?", "FS", "rank 1 finished #4",
     {{AT(0, "a", LATE), EXIT(9), BARRIER(2, 5)}, {AT(1, "a", LATE + 1), PEER, LOADING, AFTER_BARRIER(2, 4)}}},
    {"a fault in a waiting rank is its own", "crash", "0", "Sc", "rank 0 on a crashed",
     {{AT(0, "a", LATE), SEGV, BARRIER(2, 5)}, {AT(1, "a", LATE + 1), PEER, LOADING, AFTER_BARRIER(2, 4)}}},
    {"a handler of SIGTERM waits", "terminated", "", "tt", "from outside",
     {{AT(0, "a", LATE), KILLED, BARRIER(2, 5), .was_asked_to_end = true, .asked_ns = 1},
      {AT(1, "b", LATE), TERM(0), LOADING, AFTER_BARRIER(2, 4)}}},

    /* Calls on a GPU, whose ends are not seen. */
    {"a rank has queued fewer", "hang", "2?", "ccS", "in AllReduce #5 (8 B) on communicator 000000; rank 2 called #4",
     {{AT(0, "a", LATE), TERM(0), WAITING, QUEUED(ON_GPU(6, 3, 0, 5))},
      {AT(1, "a", LATE), TERM(0), WAITING, QUEUED(ON_GPU(6, 3, 1, 7))},
      {AT(2, "b", LATE), TERM(0), LOADING, QUEUED(ON_GPU(6, 3, 2, 4))}}},
    {"a rank that waits for its GPU has only queued less far ahead", "terminated", "", "tt", "from outside",
     {{AT(0, "a", LATE), TERM(0), WAITING, QUEUED(ON_GPU(6, 2, 0, 5))},
      {AT(1, "a", LATE), TERM(0), WAITING, QUEUED(ON_GPU(6, 2, 1, 7))}}},

    /* Mismatches. */
    {"another collective", "mismatch", "0", "Sww",
     "mismatched collectives at #5: ranks 1-2 called MPI_Barrier; "
     "rank 0 called MPI_Bcast with root 0",
     {{AT(0, "a", 2), DUMP, COLLECTIVE(3, "MPI_Bcast", 5, "MPI_Bcast@0")},
      {AT(1, "a", 2), DUMP, BARRIER(3, 5)}, {AT(2, "a", 2), DUMP, BARRIER(3, 5)}}},
    {"an earlier mismatch without a majority", "mismatch", "", "ww", "at #4: rank 0 called MPI_Bcast with root 0",
     {{AT(0, "a", LATE), DUMP, COLLECTIVE(2, "MPI_Barrier", 5, "MPI_Barrier MPI_Bcast@0")},
      {AT(1, "a", LATE), DUMP, COLLECTIVE(2, "MPI_Barrier", 5, "MPI_Barrier MPI_Bcast@1")}}},
    {"another pair shows the usual size", "mismatch", "0?", "Swrr",
     "at #7 of group tp: rank 1 called all_reduce of 4 KiB; rank 0 called all_reduce of 12 B",
     {{AT(0, "a", 2), DUMP, WAITING, CALLS(GROUPS(PAIR(2, "tp", 0, 7, "12")), WAITS(IN_PAIR(2, 7)))},
      {AT(1, "a", 2), DUMP, WAITING, CALLS(GROUPS(PAIR(2, "tp", 1, 7, "4096")), WAITS(IN_PAIR(2, 7)))},
      {AT(2, "a", 2), DUMP, LOADING, CALLS(GROUPS(PAIR(3, "tp", 0, 7, "4096")))},
      {AT(3, "a", 2), DUMP, LOADING, CALLS(GROUPS(PAIR(3, "tp", 1, 7, "4096")))}}},
    {"a larger buffer that did no harm", "hang", "1", "wS", "rank 1 finished #4",
     {{AT(0, "a", LATE), HANG, WAITING,
       CALLS(GROUPS(SIZED(2, 5, "MPI_Barrier MPI_Bcast@1", "- 80")), WAITS(IN_WORLD("MPI_Barrier", 5)))},
      {AT(1, "a", LATE), HANG, LOADING, CALLS(GROUPS(SIZED(2, 4, "MPI_Bcast@1", "8")))}}},

    /* Deadlocks. */
    {"a deadlock with an odd call", "deadlock", "2?", "wwS",
     "deadlock: rank 0 waits for rank 2 in MPI_Barrier #1; rank 2 waits for rank 0 in MPI_Recv",
     {{AT(0, "a", LATE), HANG, BARRIER(3, 1)}, {AT(1, "a", LATE), HANG, BARRIER(3, 1)},
      {AT(2, "a", LATE), HANG, RECEIVE(3, 0)}}},
    {"a deadlock in one call", "deadlock", "0,1?", "SS", "rank 1 waits for rank 0 in MPI_Recv",
     {{AT(0, "a", LATE), HANG, RECEIVE(2, 1)}, {AT(1, "a", LATE), HANG, RECEIVE(2, 0)}}},
    {"a short wait proves no deadlock", "request", "", "ww", "no rank stands out",
     {{AT(0, "a", 2), DUMP, RECEIVE(2, 1)}, {AT(1, "a", 2), DUMP, RECEIVE(2, 0)}}},
    {"a message that was left out", "deadlock", "0?", "Sw", "rank 1 waits for rank 0 in MPI_Recv",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 3, CHANNELS(WITH(1, 2, 3)))},
      {AT(1, "a", LATE), HANG, WAITING, CALLS(GROUPS(WORLD(2, 2, "")), WAITS(FROM(0, 3), TO(0, 3)))}}},
    {"a collective that was left out", "deadlock", "1?", "wS", "rank 1 waits for rank 0 in MPI_Recv",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 3, CHANNELS(WITH(1, 3, 3)))},
      {AT(1, "a", LATE), HANG, WAITING, CALLS(GROUPS(WORLD(2, 2, "")), WAITS(FROM(0, 4), TO(0, 4)))}}},
    {"either may have been left out", "deadlock", "", "ww", "rank 1 waits for rank 0 in MPI_Recv",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 3, CHANNELS(WITH(1, 2, 0)))},
      {AT(1, "a", LATE), HANG, WAITING, CALLS(GROUPS(WORLD(2, 2, "")), WAITS(FROM(0, 3)))}}},
    {"a rank that is stuck beside a call of its own is no deadlock", "hang", "1?", "wS", "rank 1 called #6 and is in load",
     {{AT(0, "a", LATE), HANG, WAITING, CALLS(GROUPS(PAIR(2, "a", 0, 7, ""), PAIR(3, "b", 0, 6, "")), WAITS(IN_PAIR(2, 7)))},
      {AT(1, "a", LATE), HANG, LOADING, CALLS(GROUPS(PAIR(2, "a", 1, 6, ""), PAIR(3, "b", 1, 7, "")), WAITS(IN_PAIR(3, 7)))}}},

    /* Slow ranks. */
    {"a rank that arrives last", "slow", "1?", "rSr", "rank 1 on b arrived last at 3 of 3 long waits, by 2 s on average",
     {{AT(0, "a", 2), DUMP, COMPUTING, WAITED(2010, 2010, 2010)}, {AT(1, "b", 2), DUMP, LOADING, WAITED(10, 10, 10)},
      {AT(2, "a", 2), DUMP, COMPUTING, WAITED(2000, 2000, 2000)}}},
    {"one stall makes no rank slow", "request", "", "rrr", "no rank stands out",
     {{AT(0, "a", 2), DUMP, COMPUTING, WAITED(6000, 90, 80)}, {AT(1, "b", 2), DUMP, LOADING, WAITED(10, 10, 10)},
      {AT(2, "a", 2), DUMP, COMPUTING, WAITED(6000, 90, 80)}}},
    {"ranks that all wait for the network", "request", "", "rrr", "no rank stands out",
     {{AT(0, "a", 2), DUMP, COMPUTING, WAITED(2000, 2000, 2000)}, {AT(1, "b", 2), DUMP, LOADING, WAITED(1900, 1800, 1700)},
      {AT(2, "a", 2), DUMP, COMPUTING, WAITED(2000, 2000, 2000)}}},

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

    /* Findings about nodes. */
    {"a hang beside one dead port", "hang", "", "ww", "no rank stands out",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5)}, {AT(1, "b", LATE), HANG, BARRIER(2, 5), FOUND(PORT_DOWN)}},
     {"the network", "on b, PORT_DOWN"}, "drain b"},
    {"dead ports on two hosts are the switch's", "hang", "", "ww", "no rank stands out",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5), FOUND(PORT_DOWN)},
      {AT(1, "b", LATE), HANG, BARRIER(2, 5), FOUND(PORT_DOWN)}}, {"the network", "on b, PORT_DOWN"}, "retry "},
    {"a rank that is stuck on a file server", "hang", "1", "wS", "rank 1",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5)},
      {AT(1, "b", LATE), HANG, READING, AFTER_BARRIER(2, 4), FOUND(STORAGE)}}, {NULL}, "retry b"},
    {"a victim's broken disk drains nothing", "hang", "1", "wS", "rank 1",
     {{AT(0, "a", LATE), HANG, BARRIER(2, 5), FOUND(HARDWARE)},
      {AT(1, "b", LATE), HANG, READING, AFTER_BARRIER(2, 4)}}, {"on a, HARDWARE"}, "fix b"},
    {"a null pointer is the program's on any node", "crash", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), SEGV, FOUND(HARDWARE)}, {AT(1, "b", 2), PEER}}, {NULL}, "fix a"},
    {"a bus error after a memory error", "crash", "0", "Sc", "rank 0",
     {{AT(0, "a", 1), .reason = REASON_CRASH, .signal = SIGBUS, FOUND(HARDWARE)}, {AT(1, "b", 2), PEER}}, {NULL}, "drain a"},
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
    auto_free char *advice =
        concat(advice_names[finding->advice] ?: "none", " ",
               finding->suspect_hosts.count ? finding->suspect_hosts.names[0] : "", NULL);
    if (row->advice)
        assert_string_equal(advice, row->advice);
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
