#include "collectord/cli/report/report_cause.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "collectord/model/mpi_text.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/base/clock.h"

#define CONTEXT_LINES 1
#define SOURCE_SIZE_MAX ((off_t)64 << 20)

static void put_signal_cause(struct screen *screen, const struct summary *summary) {
    char signal[SIGNAL_TEXT_SIZE];
    screen_printf(screen, STYLE_ALARM, "%s by %s",
                  summary->reason == REASON_CRASH ? "Crashed" : "Terminated",
                  signal_text(summary->signal, signal));
    const struct signal_fault *fault = summary->fault;
    if (fault && fault->stack_overflow)
        screen_put(screen, STYLE_ALARM, ": stack overflow");
    else if (fault && *fault->meaning)
        screen_printf(screen, STYLE_ALARM, ": %s", fault->meaning);
    if (fault && fault->address.known)
        screen_printf(screen, STYLE_PLAIN, " (0x%lx)", fault->address.value);
    int64_t sender = fault ? fault->sender_pid : 0;
    if (sender && sender != summary->pid && sender != summary->inner_pid)
        screen_printf(screen, STYLE_PLAIN, ", sent by pid %ld", sender);
    if (summary->exit_code.known)
        screen_printf(screen, STYLE_PLAIN, "; exit code %ld", summary->exit_code.value);
}

static void put_cause(struct screen *screen, const struct summary *summary) {
    const char *message = summary->message;
    char signal[SIGNAL_TEXT_SIZE];
    signal_text(summary->signal, signal);
    enum reason reason = summary->reason;
    if (reason == REASON_CRASH && !*signal)
        screen_printf(screen, STYLE_ALARM, "Uncaught exception: %s", message);
    else if (reason == REASON_CRASH && summary->place)
        screen_printf(screen, STYLE_ALARM, "Crashed by %s after a fatal error: %s", signal,
                      message);
    else if (reason == REASON_CRASH || reason == REASON_TERMINATED)
        put_signal_cause(screen, summary);
    else if (reason == REASON_ERROR && !summary->tid)
        screen_printf(screen, STYLE_ALARM, "Saved for a %s", message);
    else if (reason == REASON_ERROR)
        screen_printf(screen, STYLE_ALARM, "Logged an error: %s", message);
    else if (summary->mpi_abort.known)
        screen_printf(screen, STYLE_ALARM, "Aborted the job with code %ld: %s",
                      summary->mpi_abort.value, *message ? message : "it called MPI_Abort");
    else if (reason == REASON_HANG)
        screen_printf(screen, STYLE_ALARM, "Saved for a hang: %s", message);
    else if (reason == REASON_PEER && *message)
        screen_printf(screen, STYLE_STRONG, "Saved because %s", message);
    else if (reason == REASON_PEER)
        screen_printf(screen, STYLE_STRONG, "Ended%s%s after another rank had failed",
                      *signal ? " by " : "", signal);
    else if (reason == REASON_EXIT)
        screen_printf(screen, summary->exit_code.value ? STYLE_ALARM : STYLE_STRONG,
                      "Exited with code %ld", summary->exit_code.value);
    else if (reason == REASON_OOM)
        screen_printf(screen, STYLE_ALARM, "Killed by SIGKILL: %sout of memory",
                      summary->inferred ? "probably " : "");
    else if (reason == REASON_KILLED)
        screen_put(screen, STYLE_ALARM, "Killed by SIGKILL, cause unknown");
    else if (reason == REASON_REQUEST)
        screen_printf(screen, STYLE_STRONG, "Saved on request%s%s%s",
                      *message || *signal ? ": " : "", message, signal);
    else if (reason == REASON_UNKNOWN)
        screen_put(screen, STYLE_ALARM, "Ended, cause unknown");
    else
        screen_printf(screen, STYLE_ALARM, "Reason: %s", summary_reason_name(summary));
}

/* Prefers the place of a log call, which is known even in stripped code. */
static struct source_place best_place(const struct summary *summary,
                                      const struct stack_frame *frame) {
    struct source_place of_frame = {.function = frame ? frame->function : "",
                                    .file = frame ? frame->file : "",
                                    .line = frame ? frame->line : 0};
    const struct source_place *logged = summary->place;
    return logged && logged->line &&
                   (logged->line != of_frame.line ||
                    strcmp(path_base(logged->file), path_base(of_frame.file)) != 0)
               ? *logged
               : of_frame;
}

static void put_process(struct screen *screen, const struct summary *summary) {
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_PLAIN, "  %s on %s, pid %ld",
                  local_time_text(summary->time_ns, time), summary->host, summary->pid);
    if (summary->uid != geteuid())
        screen_printf(screen, STYLE_STRONG, ", uid %ld", summary->uid);
    if (summary->rank.known)
        screen_printf(screen, STYLE_STRONG, ", rank %ld", summary->rank.value);
    if (*summary->job)
        screen_printf(screen, STYLE_PLAIN, ", job %s", summary->job);
    screen_printf(screen, STYLE_PLAIN, ", incident %s", summary->id);
    screen_end_line(screen);
    if (*summary->command) {
        screen_printf(screen, STYLE_PLAIN, "  $ %s", summary->command);
        screen_end_line(screen);
    }
}

static void put_annotations(struct screen *screen, const struct summary *summary) {
    for (size_t i = 0; i < summary->annotation_count; i++) {
        const char *key = summary->annotations[i].name;
        const char *text = summary->annotations[i].value;
        size_t width = screen->width_max ? screen->width_max : 100;
        if (screen->column &&
            screen->column + text_width(key) + text_width(text) + strlen(",  = ") > width)
            screen_end_line(screen);
        screen_put(screen, STYLE_PLAIN, screen->column ? ", " : "  ");
        screen_printf(screen, STYLE_FAINT, "%s = ", key);
        screen_put(screen, STYLE_PLAIN, text);
    }
    if (screen->column)
        screen_end_line(screen);
}

static void put_mpi_call(struct screen *screen, const struct mpi_call *call) {
    char time[LOCAL_TIME_SIZE];
    auto_free char *text = mpi_call_text(call);
    screen_printf(screen, STYLE_PLAIN,
                  call->returned ? "  its last MPI call was %s, at %s" : "  in %s since %s", text,
                  local_clock_text(call->time_ns, time));
    screen_end_line(screen);
}

/* False if the incident is not about a C++ exception. */
static bool put_exception(struct screen *screen, const struct summary *summary) {
    const struct cxx_exception *exception = summary->exception;
    if (!exception)
        return false;
    bool uncaught = exception->uncaught;
    screen_printf(screen, STYLE_ALARM, "%s %s%s%s", uncaught ? "Uncaught exception:" : "Threw",
                  exception->type, *exception->what ? ": " : "", exception->what);
    if (uncaught) {
        screen_end_line(screen);
        screen_put(screen, STYLE_PLAIN, "  ");
        put_cause(screen, summary);
    }
    return true;
}

/* False unless ROCm's runtime has aborted the process. */
static bool put_gpu_abort(struct screen *screen, const struct summary *summary) {
    const struct gpu_error *error = summary->gpu_error;
    if (!error || error->origin != GPU_ERROR_OF_ROCM)
        return false;
    const char *meaning = error->meaning;
    screen_printf(screen, STYLE_ALARM, "GPU %s%s%s%s%s", error->name, *error->address ? " at " : "",
                  error->address, *meaning ? ": " : "", meaning);
    screen_end_line(screen);
    screen_printf(screen, STYLE_PLAIN, "  ROCm reported it for its node %ld, and aborted%s",
                  error->node.value, strstr(meaning, "ECC") ? "; that points at the hardware" : "");
    return true;
}

void report_cause(struct screen *screen, const struct summary *summary,
                  const struct stack_frame *frame) {
    /* The cause may wrap over a few lines rather than be cut. */
    size_t width_max = screen->width_max;
    screen->width_max *= 4;
    if (!put_gpu_abort(screen, summary) && !put_exception(screen, summary))
        put_cause(screen, summary);
    screen_end_line(screen);
    const struct earlier_signal *earlier = summary->earlier_signal;
    if (earlier) {
        char signal[SIGNAL_TEXT_SIZE];
        char time[LOCAL_TIME_SIZE];
        screen_printf(screen, STYLE_WARNING,
                      "  Earlier, at %s, its own handler took a %s and did not return from it",
                      local_time_text(earlier->time_ns, time),
                      signal_text(earlier->signal, signal));
        screen_end_line(screen);
    }
    const struct source_place place = best_place(summary, frame);
    if (*place.function || place.line) {
        screen_put(screen, STYLE_PLAIN, *place.function ? "  in " : " ");
        screen_put(screen, STYLE_STRONG, place.function);
        if (place.line) {
            screen_put(screen, STYLE_PLAIN, " at ");
            screen_printf(screen, STYLE_PLACE, "%s:%ld", place.file, place.line);
        }
        screen_end_line(screen);
    }
    screen->width_max = width_max;
    put_process(screen, summary);
    put_annotations(screen, summary);
    if (summary->mpi && summary->mpi->call)
        put_mpi_call(screen, summary->mpi->call);
}

static FILE *open_source(const struct summary *summary, const char *name, struct stat *status) {
    auto_free char *file = unescape(name);
    auto_free char *directory = unescape(summary->directory);
    auto_free char *path = file[0] == '/' ? xstrdup(file) : concat(directory, "/", file, NULL);
    int fd = open_regular(AT_FDCWD, path, O_RDONLY);
    /* The incident's owner chose the path. Files of /proc have no size, and some block or act when
     * read. */
    if (fd >= 0 && fstat(fd, status) == 0 && status->st_size > 0 &&
        status->st_size <= SOURCE_SIZE_MAX)
        return fdopen(fd, "r");
    close_fd(&fd);
    return NULL;
}

static void put_source_line(struct screen *screen, int64_t number, char *line, bool marked) {
    screen_printf(screen, marked ? STYLE_ALARM : STYLE_FAINT, "  %c %5ld | ", marked ? '>' : ' ',
                  number);
    line[strcspn(line, "\r\n")] = '\0';
    for (const char *piece; (piece = strsep(&line, "\t"));)
        screen_printf(screen, marked ? STYLE_STRONG : STYLE_PLAIN, "%s%s", piece,
                      line ? "    " : "");
    screen_end_line(screen);
}

void report_source(struct screen *screen, const struct summary *summary,
                   const struct stack_frame *frame) {
    const struct source_place place = best_place(summary, frame);
    int64_t wanted = place.line;
    struct stat status;
    auto_fclose FILE *file =
        wanted > 0 && wanted < INT32_MAX ? open_source(summary, place.file, &status) : NULL;
    auto_free char *line = NULL;
    size_t size = 0;
    bool shown = false;
    struct secret_scan scan = {0};
    int context = screen->compact ? 0 : CONTEXT_LINES;
    for (int64_t number = 1; file && number <= wanted + context && getline(&line, &size, file) > 0;
         number++) {
        auto_free char *masked = redact_text(&scan, line);
        if (number < wanted - context)
            continue;
        if (!shown)
            screen_begin_section(screen);
        shown = true;
        put_source_line(screen, number, masked ? masked : line, number == wanted);
    }
    if (!shown)
        return;
    int64_t modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    if (summary->started_ns && modified_ns > summary->started_ns) {
        screen_put(
            screen, STYLE_WARNING,
            "  The file has changed since the program started, so this may be the wrong line.");
        screen_end_line(screen);
    }
}
