#include "collectord/cli/report/report_cause.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "collectord/model/amounts.h"
#include "collectord/model/call_text.h"
#include "collectord/model/frame_text.h"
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

static void put_exit(struct screen *screen, const struct summary *summary, const char *verb) {
    enum job_library library = summary->launch ? summary->launch->joined : LIBRARY_NONE;
    screen_printf(screen,
                  summary->exit_code.value || summary->early_exit ? STYLE_ALARM : STYLE_STRONG,
                  "%s with code %ld%s", verb, summary->exit_code.value,
                  !summary->early_exit       ? ""
                  : library == LIBRARY_MPI   ? " before MPI_Finalize"
                  : library == LIBRARY_TORCH ? " while its process group still needed it"
                                             : " while its peers still needed it");
}

/* The message of such an incident tells of whichever rank set it off, often a victim. */
static bool is_saved_with_job(const struct summary *summary) {
    return !summary->mpi_abort.known && (summary->reason == REASON_PEER ||
                                         (summary->reason == REASON_HANG && summary->rank.known));
}

static void put_state_of_rank(struct screen *screen, const struct summary *summary) {
    char signal[SIGNAL_TEXT_SIZE];
    const char *part = summary->role == ROLE_WORKER ? "a worker of " : "";
    auto_free char *rank = summary->rank.known
                               ? string_printf("%srank %ld", part, summary->rank.value)
                               : xstrdup("the process");
    if (summary->signal) {
        screen_printf(screen, STYLE_STRONG, "%s ended %s", signal_text(summary->signal, signal),
                      rank);
    } else if (summary->exit_code.known) {
        auto_free char *verb = string_printf("%c%s exited", toupper(*rank), rank + 1);
        put_exit(screen, summary, verb);
    } else {
        screen_printf(screen, STYLE_STRONG, "Where %s was when %s was saved", rank,
                      summary->reason == REASON_HANG ? "the hang" : "it");
    }
}

static void put_trigger(struct screen *screen, const struct summary *summary) {
    screen_printf(screen, STYLE_PLAIN, "  Saved %s %s",
                  summary->reason == REASON_HANG ? "for a hang:" : "because",
                  *summary->message ? summary->message : "another rank had failed");
    screen_end_line(screen);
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
    else if (is_saved_with_job(summary))
        put_state_of_rank(screen, summary);
    else if (reason == REASON_HANG)
        screen_printf(screen, STYLE_ALARM, "Saved for a hang: %s", message);
    else if (reason == REASON_STALL)
        screen_printf(screen, STYLE_STRONG, "Saved for a stall%s: %s",
                      summary->outlived ? ", which the job outlived" : "", message);
    else if (reason == REASON_EXIT)
        put_exit(screen, summary, "Exited");
    else if (reason == REASON_OOM)
        screen_printf(screen, STYLE_ALARM, "Killed by SIGKILL: %sout of memory",
                      summary->inferred ? "probably " : "");
    else if (reason == REASON_KILLED)
        screen_put(screen, STYLE_ALARM, "Killed by SIGKILL, cause unknown");
    else if (reason == REASON_REQUEST)
        screen_printf(screen, STYLE_STRONG, "Saved on request%s%s%s",
                      *message || *signal ? ": " : "", message, signal);
    else if (summary->lost_rank_count)
        screen_printf(screen, STYLE_ALARM,
                      "The node went down while %zu rank%s of the job ran on it",
                      summary->lost_rank_count, plural(summary->lost_rank_count));
    else if (reason == REASON_UNKNOWN)
        screen_put(screen, STYLE_ALARM, "Ended, cause unknown");
    else
        screen_printf(screen, STYLE_ALARM, "Reason: %s", summary_reason_name(summary));
}

static bool is_same_line(const struct source_place *a, const struct source_place *b) {
    return a->line == b->line && strcmp(path_base(a->file), path_base(b->file)) == 0;
}

/* Prefers the place of a log call, which is known even in stripped code. */
static struct source_place best_place(const struct summary *summary,
                                      const struct stack_frame *frame) {
    struct source_place of_frame = {.function = frame ? frame->function : "",
                                    .file = frame ? frame->file : "",
                                    .line = frame ? frame->line : 0};
    const struct source_place *logged = summary->place;
    return logged && logged->line && !is_same_line(logged, &of_frame) ? *logged : of_frame;
}

/* NULL unless the failure began at a known line. */
static const struct source_place *begun_place(const struct summary *summary) {
    const struct source_place *place = summary->begun ? summary->begun->place : NULL;
    return place && place->line ? place : NULL;
}

static void put_place(struct screen *screen, const struct source_place *place) {
    if (!*place->function && !place->line)
        return;
    auto_free char *function =
        screen->width_max ? function_display_name(place->function) : xstrdup(place->function);
    screen_put(screen, STYLE_PLAIN, *function ? "  in " : " ");
    screen_put(screen, STYLE_STRONG, function);
    if (place->line) {
        screen_put(screen, STYLE_PLAIN, " at ");
        screen_printf(screen, STYLE_PLACE, "%s:%ld", place->file, place->line);
    }
    screen_end_line(screen);
}

static void put_begun(struct screen *screen, const struct summary *summary) {
    const struct begun_failure *begun = summary->begun;
    char time[LOCAL_TIME_SIZE];
    local_clock_text(begun->time_ns, time);
    if (begun->exit_code.known)
        screen_printf(screen, STYLE_ALARM, "  At %s it had called sys.exit with code %ld", time,
                      begun->exit_code.value);
    else
        screen_printf(screen, STYLE_ALARM, "  At %s it had begun to fail with %s exception", time,
                      strcmp(begun->message, summary->message) == 0 ? "this" : "an");
    if (*begun->message &&
        (begun->exit_code.known || strcmp(begun->message, summary->message) != 0))
        screen_printf(screen, STYLE_ALARM, ": %s", begun->message);
    screen_end_line(screen);
}

/* Where the process was, and where its failure had begun. */
static void put_places(struct screen *screen, const struct summary *summary,
                       const struct stack_frame *frame) {
    const struct source_place place = best_place(summary, frame);
    const struct source_place *begun = begun_place(summary);
    /* After sys.exit, the call of exit() is the interpreter's. */
    if (!begun || (summary->end != END_EXIT && !is_same_line(begun, &place)))
        put_place(screen, &place);
    if (summary->begun)
        put_begun(screen, summary);
    if (begun)
        put_place(screen, begun);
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

static void put_call(struct screen *screen, const struct summary *summary) {
    enum job_library library;
    const struct library_call *call = summary_call(summary, &library);
    if (!call)
        return;
    char time[LOCAL_TIME_SIZE];
    auto_free char *text =
        call_text(call, library_group_name(summary->libraries[library], call->communicator), true);
    enum call_state state = library_call_state(call);
    screen_printf(screen, STYLE_PLAIN,
                  state == CALL_POLLED    ? "  polling for %s since %s"
                  : state >= CALL_RUNNING ? "  in %s since %s"
                  : state == CALL_FAILED  ? "  failed in %s, which began at %s"
                                          : "  its last call was %s, at %s",
                  text, local_clock_text(call->started_ns ?: call->time_ns, time));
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

static void put_dying_message(struct screen *screen, const struct summary *summary) {
    if (!*summary->dying_message)
        return;
    screen_put(screen, STYLE_ALARM, summary->dying_message);
    screen_end_line(screen);
    screen_put(screen, STYLE_PLAIN, "  ");
}

void report_cause(struct screen *screen, const struct summary *summary,
                  const struct stack_frame *frame, bool is_in_verdict) {
    /* The cause may wrap over a few lines rather than be cut. */
    size_t width_max = screen->width_max;
    screen->width_max *= 4;
    put_dying_message(screen, summary);
    if (!put_gpu_abort(screen, summary) && !put_exception(screen, summary))
        put_cause(screen, summary);
    screen_end_line(screen);
    const struct earlier_signal *earlier = summary->earlier_signal;
    if (earlier) {
        char signal[SIGNAL_TEXT_SIZE];
        char time[LOCAL_TIME_SIZE];
        screen_printf(screen, STYLE_WARNING, "  Earlier, at %s, its own handler took a %s",
                      local_time_text(earlier->time_ns, time),
                      signal_text(earlier->signal, signal));
        screen_end_line(screen);
    }
    put_places(screen, summary, frame);
    for (size_t i = 0; i < summary->finding_count; i++) {
        screen_printf(screen, STYLE_WARNING, "  Found: %s", summary->findings[i].text);
        screen_end_line(screen);
    }
    if (summary->stopped) {
        screen_put(screen, STYLE_ALARM, "  It had been stopped, by SIGSTOP or a debugger");
        screen_end_line(screen);
    }
    if (is_saved_with_job(summary) && !is_in_verdict)
        put_trigger(screen, summary);
    screen->width_max = width_max;
    put_process(screen, summary);
    put_annotations(screen, summary);
    put_call(screen, summary);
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
    for (const char *piece; (piece = strsep(&line, "\t"));) {
        screen_put_literally(screen, marked ? STYLE_STRONG : STYLE_PLAIN, piece);
        screen_put(screen, STYLE_PLAIN, line ? "    " : "");
    }
    screen_end_line(screen);
}

void report_source(struct screen *screen, const struct summary *summary,
                   const struct stack_frame *frame) {
    const struct source_place place = begun_place(summary) && summary->reason != REASON_CRASH
                                          ? *begun_place(summary)
                                          : best_place(summary, frame);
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
    int64_t modified_ns = timespec_ns(status.st_mtim);
    if (summary->started_ns && modified_ns > summary->started_ns) {
        screen_put(
            screen, STYLE_WARNING,
            "  The file has changed since the program started, so this may be the wrong line.");
        screen_end_line(screen);
    }
}
