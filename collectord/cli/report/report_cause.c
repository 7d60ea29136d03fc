#include "collectord/cli/report/report_cause.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "collectord/model/json_values.h"
#include "collectord/model/mpi_text.h"
#include "collectord/store/reader.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/base/clock.h"

#define CONTEXT_LINES 1
#define SOURCE_SIZE_MAX ((off_t)64 << 20)

static void put_signal_cause(struct screen *screen, const json_t *summary) {
    const json_t *fault = json_object_get(summary, "fault");
    screen_printf(screen, STYLE_ALARM, "%s by %s",
                  summary_reason(summary) == REASON_CRASH ? "Crashed" : "Terminated",
                  member_text(summary, "signal"));
    if (member_is_set(fault, "stack_overflow"))
        screen_put(screen, STYLE_ALARM, ": stack overflow");
    else if (member_is_set(fault, "meaning"))
        screen_printf(screen, STYLE_ALARM, ": %s", member_text(fault, "meaning"));
    if (member_is_set(fault, "address"))
        screen_printf(screen, STYLE_PLAIN, " (%s)", member_text(fault, "address"));
    json_int_t sender = member_integer(fault, "sender_pid");
    if (sender && sender != member_integer(summary, "pid") &&
        sender != member_integer(summary, "inner_pid"))
        screen_printf(screen, STYLE_PLAIN, ", sent by pid %lld", sender);
    if (member_is_set(summary, "exit_code"))
        screen_printf(screen, STYLE_PLAIN, "; exit code %lld",
                      member_integer(summary, "exit_code"));
}

static void put_cause(struct screen *screen, const json_t *summary) {
    const char *message = member_text(summary, "message");
    const char *signal = member_text(summary, "signal");
    enum reason reason = summary_reason(summary);
    if (reason == REASON_CRASH && !*signal)
        screen_printf(screen, STYLE_ALARM, "Uncaught exception: %s", message);
    else if (reason == REASON_CRASH && member_is_set(summary, "place"))
        screen_printf(screen, STYLE_ALARM, "Crashed by %s after a fatal error: %s", signal,
                      message);
    else if (reason == REASON_CRASH || reason == REASON_TERMINATED)
        put_signal_cause(screen, summary);
    else if (reason == REASON_ERROR && !member_is_set(summary, "tid"))
        screen_printf(screen, STYLE_ALARM, "Saved for a %s", message);
    else if (reason == REASON_ERROR)
        screen_printf(screen, STYLE_ALARM, "Logged an error: %s", message);
    else if (member_is_set(summary, "mpi_abort"))
        screen_printf(screen, STYLE_ALARM, "Aborted the job with code %lld: %s",
                      member_integer(summary, "mpi_abort"),
                      *message ? message : "it called MPI_Abort");
    else if (reason == REASON_HANG)
        screen_printf(screen, STYLE_ALARM, "Saved for a hang: %s", message);
    else if (reason == REASON_PEER && *message)
        screen_printf(screen, STYLE_STRONG, "Saved because %s", message);
    else if (reason == REASON_PEER)
        screen_printf(screen, STYLE_STRONG, "Ended%s%s after another rank had failed",
                      *signal ? " by " : "", signal);
    else if (reason == REASON_EXIT)
        screen_printf(screen, member_integer(summary, "exit_code") ? STYLE_ALARM : STYLE_STRONG,
                      "Exited with code %lld", member_integer(summary, "exit_code"));
    else if (reason == REASON_OOM)
        screen_printf(screen, STYLE_ALARM, "Killed by SIGKILL: %sout of memory",
                      member_is_set(summary, "inferred") ? "probably " : "");
    else if (reason == REASON_KILLED)
        screen_put(screen, STYLE_ALARM, "Killed by SIGKILL, cause unknown");
    else if (reason == REASON_REQUEST)
        screen_printf(screen, STYLE_STRONG, "Saved on request%s%s%s",
                      *message || *signal ? ": " : "", message, signal);
    else if (reason == REASON_UNKNOWN)
        screen_put(screen, STYLE_ALARM, "Ended, cause unknown");
    else
        screen_printf(screen, STYLE_ALARM, "Reason: %s", member_text(summary, "reason"));
}

/* A log call knows its place even in stripped code. */
static const json_t *best_place(const json_t *summary, const json_t *frame) {
    const json_t *logged = json_object_get(summary, "place");
    bool same =
        member_integer(logged, "line") == member_integer(frame, "line") &&
        strcmp(path_base(member_text(logged, "file")), path_base(member_text(frame, "file"))) == 0;
    return member_is_set(logged, "line") && !same ? logged : frame;
}

static void put_process(struct screen *screen, const json_t *summary) {
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_PLAIN, "  %s on %s, pid %lld",
                  time_as_local(member_text(summary, "time"), time), member_text(summary, "host"),
                  member_integer(summary, "pid"));
    if (member_integer(summary, "uid") != geteuid())
        screen_printf(screen, STYLE_STRONG, ", uid %lld", member_integer(summary, "uid"));
    if (member_is_set(summary, "rank"))
        screen_printf(screen, STYLE_STRONG, ", rank %lld", member_integer(summary, "rank"));
    if (member_is_set(summary, "job"))
        screen_printf(screen, STYLE_PLAIN, ", job %s", member_text(summary, "job"));
    screen_printf(screen, STYLE_PLAIN, ", incident %s", member_text(summary, "id"));
    screen_end_line(screen);
    if (member_is_set(summary, "command")) {
        screen_printf(screen, STYLE_PLAIN, "  $ %s", member_text(summary, "command"));
        screen_end_line(screen);
    }
}

static void put_annotations(struct screen *screen, const json_t *summary) {
    const char *key;
    const json_t *value;
    json_object_foreach (json_object_get(summary, "annotations"), key, value) {
        const char *text = json_is_string(value) ? json_string_value(value) : "";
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

static void put_mpi_call(struct screen *screen, const json_t *call) {
    if (!json_is_object(call))
        return;
    char time[LOCAL_TIME_SIZE];
    auto_free char *text = mpi_call_text(call);
    screen_printf(screen, STYLE_PLAIN,
                  member_is_set(call, "returned") ? "  its last MPI call was %s, at %s"
                                                  : "  in %s since %s",
                  text, time_as_local_clock(member_text(call, "time"), time));
    screen_end_line(screen);
}

/* False if the incident is about none. */
static bool put_exception(struct screen *screen, const json_t *summary) {
    const json_t *exception = json_object_get(summary, "exception");
    if (!json_is_object(exception))
        return false;
    bool uncaught = member_is_set(exception, "uncaught");
    screen_printf(screen, STYLE_ALARM, "%s %s%s%s", uncaught ? "Uncaught exception:" : "Threw",
                  member_text(exception, "type"), member_is_set(exception, "what") ? ": " : "",
                  member_text(exception, "what"));
    if (uncaught) {
        screen_end_line(screen);
        screen_put(screen, STYLE_PLAIN, "  ");
        put_cause(screen, summary);
    }
    return true;
}

/* False unless ROCm's runtime has aborted the process. */
static bool put_gpu_abort(struct screen *screen, const json_t *summary) {
    const json_t *error = json_object_get(summary, "gpu_error");
    if (!member_is_set(error, "node"))
        return false;
    const char *meaning = member_text(error, "meaning");
    screen_printf(screen, STYLE_ALARM, "GPU %s%s%s%s%s", member_text(error, "name"),
                  member_is_set(error, "address") ? " at " : "", member_text(error, "address"),
                  *meaning ? ": " : "", meaning);
    screen_end_line(screen);
    screen_printf(screen, STYLE_PLAIN, "  ROCm reported it for its node %lld, and aborted%s",
                  member_integer(error, "node"),
                  strstr(meaning, "ECC") ? "; that points at the hardware" : "");
    return true;
}

void report_cause(struct screen *screen, const json_t *summary, const json_t *frame) {
    /* The cause is worth a few wrapped lines. */
    size_t width_max = screen->width_max;
    screen->width_max *= 4;
    if (!put_gpu_abort(screen, summary) && !put_exception(screen, summary))
        put_cause(screen, summary);
    screen_end_line(screen);
    const json_t *earlier = json_object_get(summary, "earlier_signal");
    if (json_is_object(earlier)) {
        char time[LOCAL_TIME_SIZE];
        screen_printf(screen, STYLE_WARNING,
                      "  Earlier, at %s, its own handler took a %s and did not return from it",
                      time_as_local(member_text(earlier, "time"), time),
                      member_text(earlier, "signal"));
        screen_end_line(screen);
    }
    const json_t *place = best_place(summary, frame);
    if (member_is_set(place, "function") || member_is_set(place, "line")) {
        screen_put(screen, STYLE_PLAIN, member_is_set(place, "function") ? "  in " : " ");
        screen_put(screen, STYLE_STRONG, member_text(place, "function"));
        if (member_is_set(place, "line")) {
            screen_put(screen, STYLE_PLAIN, " at ");
            screen_printf(screen, STYLE_PLACE, "%s:%lld", member_text(place, "file"),
                          member_integer(place, "line"));
        }
        screen_end_line(screen);
    }
    screen->width_max = width_max;
    put_process(screen, summary);
    put_annotations(screen, summary);
    put_mpi_call(screen, json_object_get(json_object_get(summary, "mpi"), "call"));
}

static FILE *open_source(const json_t *summary, const json_t *place, struct stat *status) {
    auto_free char *file = unescape(member_text(place, "file"));
    auto_free char *directory = unescape(member_text(summary, "directory"));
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

static void put_source_line(struct screen *screen, json_int_t number, char *line, bool marked) {
    screen_printf(screen, marked ? STYLE_ALARM : STYLE_FAINT, "  %c %5lld | ", marked ? '>' : ' ',
                  number);
    line[strcspn(line, "\r\n")] = '\0';
    for (const char *piece; (piece = strsep(&line, "\t"));)
        screen_printf(screen, marked ? STYLE_STRONG : STYLE_PLAIN, "%s%s", piece,
                      line ? "    " : "");
    screen_end_line(screen);
}

void report_source(struct screen *screen, const json_t *summary, const json_t *frame) {
    const json_t *place = best_place(summary, frame);
    json_int_t wanted = member_integer(place, "line");
    struct stat status;
    auto_fclose FILE *file =
        wanted > 0 && wanted < INT32_MAX ? open_source(summary, place, &status) : NULL;
    auto_free char *line = NULL;
    size_t size = 0;
    bool shown = false;
    struct secret_scan scan = {0};
    int context = screen->compact ? 0 : CONTEXT_LINES;
    for (json_int_t number = 1;
         file && number <= wanted + context && getline(&line, &size, file) > 0; number++) {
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
    json_auto_t *modified =
        json_time(status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec);
    if (member_is_set(summary, "started") &&
        strcmp(json_string_value(modified), member_text(summary, "started")) > 0) {
        screen_put(
            screen, STYLE_WARNING,
            "  The file has changed since the program started, so this may be the wrong line.");
        screen_end_line(screen);
    }
}
