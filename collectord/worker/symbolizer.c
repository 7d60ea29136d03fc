#include "collectord/worker/symbolizer.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"
#include "collectord/symbols/memory_guard.h"
#include "collectord/symbols/stacks_builder.h"

#define MEMORY_WAIT_STEPS 25
#define MEMORY_WAIT_STEP_US 10000
#define MEMORY_GAIN_MIN ((uint64_t)4 << 20)

static size_t backtraces_size(const struct snapshot *snapshot) {
    return snapshot->thread_count * sizeof(struct backtrace);
}

static _Noreturn void run_child(const struct symbolizer *symbolizer, struct symbol_cache *cache) {
    uint64_t timeout_ms = symbolizer->timeout_ms;
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct timeval timeout = {(time_t)(timeout_ms / 1000), (suseconds_t)(timeout_ms % 1000 * 1000)};
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = timeout}, NULL);
    memory_guard_start();

    Dwfl *dwfl = module_files_begin(symbolizer->snapshot);
    if (!dwfl)
        _exit(EXIT_FAILURE);
    unwind_threads(dwfl, symbolizer->snapshot, symbolizer->backtraces);
    static struct posted_symbols posted;
    symbol_cache_exchange(cache, dwfl, symbolizer->snapshot, symbolizer->backtraces, &posted);
    struct blob file =
        stacks_to_blob(stacks_build(symbolizer->snapshot, symbolizer->backtraces, dwfl, &posted));
    FILE *output = fdopen(symbolizer->output_fd, "w");
    _exit(output && fwrite(file.data, file.size, 1, output) == 1 && fflush(output) == 0
              ? EXIT_SUCCESS
              : EXIT_FAILURE);
}

static void start_child(struct symbolizer *symbolizer, struct symbol_cache *cache) {
    symbolizer->headroom = memory_headroom();
    close_fd(&symbolizer->output_fd);
    symbolizer->output_fd = memfd_create("stacks", MFD_CLOEXEC);
    symbolizer->child = symbolizer->output_fd < 0 ? -1 : fork();
    if (symbolizer->child == 0)
        run_child(symbolizer, cache);
}

static int await_child(const struct symbolizer *symbolizer) {
    int status = -1;
    if (symbolizer->child > 0)
        waitpid(symbolizer->child, &status, 0);
    return status;
}

/* What fills the cgroup is often the process that has just been let go, and is ending. */
static bool memory_comes_free(const struct symbolizer *symbolizer) {
    for (int i = 0; i < MEMORY_WAIT_STEPS; i++, usleep(MEMORY_WAIT_STEP_US))
        if (memory_headroom() / 2 > symbolizer->headroom + MEMORY_GAIN_MIN)
            return true;
    return false;
}

static const char *problem_of(int status) {
    if (status == W_EXITCODE(EXIT_SHORT_OF_MEMORY, 0))
        return "no symbols: too little memory was left under the cgroup's limit to read them";
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM
               ? "no symbols: reading them took longer than symbolize_timeout"
               : "no symbols: reading them failed";
}

void symbolizer_start(struct symbolizer *symbolizer, const struct snapshot *snapshot,
                      struct symbol_cache *cache, uint64_t timeout_ms) {
    *symbolizer = (struct symbolizer){
        .snapshot = snapshot, .timeout_ms = timeout_ms, .child = -1, .output_fd = -1};
    if (!snapshot->thread_count)
        return;
    symbolizer->backtraces = mmap(NULL, backtraces_size(snapshot), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (symbolizer->backtraces == MAP_FAILED)
        xmalloc_failed(backtraces_size(snapshot));
    for (size_t i = 0; i < snapshot->thread_count; i++)
        backtrace_init(&symbolizer->backtraces[i], &snapshot->threads[i]);
    start_child(symbolizer, cache);
}

/* The child's output is stored as it is. */
static struct stacks *take_output(struct symbolizer *symbolizer, struct draft *draft) {
    auto_fclose FILE *output = fdopen(symbolizer->output_fd, "r");
    if (!output)
        return NULL;
    symbolizer->output_fd = -1;
    rewind(output);
    struct stacks *first = stacks_parse_first_thread(output);
    if (first && draft_add_descriptor(draft, STACKS_FILE, dup(fileno(output))))
        return first;
    stacks_free(first);
    return NULL;
}

struct stacks *symbolizer_finish(struct symbolizer *symbolizer, struct draft *draft) {
    const struct snapshot *snapshot = symbolizer->snapshot;
    int status = await_child(symbolizer);
    if (status == W_EXITCODE(EXIT_SHORT_OF_MEMORY, 0) && memory_comes_free(symbolizer)) {
        start_child(symbolizer, &NO_SYMBOL_CACHE);
        status = await_child(symbolizer);
    }
    struct stacks *stacks = status == 0 ? take_output(symbolizer, draft) : NULL;
    if (!stacks) {
        for (size_t i = 0; i < snapshot->thread_count; i++)
            symbolizer->backtraces[i].count =
                min_size(symbolizer->backtraces[i].count, INNER_FRAMES + OUTER_FRAMES);
        stacks = stacks_build(snapshot, symbolizer->backtraces, NULL, NULL);
        draft_add_buffer(draft, STACKS_FILE, stacks_to_blob(stacks));
        if (snapshot->thread_count)
            summary_note(draft->summary, "%s", problem_of(status));
    }
    close_fd(&symbolizer->output_fd);
    if (symbolizer->backtraces)
        munmap(symbolizer->backtraces, backtraces_size(snapshot));
    return stacks;
}
