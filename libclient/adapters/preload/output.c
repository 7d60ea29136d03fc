#include "libclient/adapters/preload/output.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/preload/destination.h"
#include "libclient/adapters/preload/error_calls.h"
#include "libclient/adapters/preload/flood.h"
#include "libclient/adapters/preload/lines.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/adapters/preload/scan.h"
#include "libclient/core/memory.h"
#include "libclient/core/process.h"
#include "libclient/core/settings.h"
#include "libclient/core/thread.h"
#include "shm/base/util.h"
#include "shm/format/record.h"

#define BINARY_PROBE_SIZE 1024
#define LOCK_ATTEMPTS 400
#define ABORT_MESSAGE_SIZE 1024

struct unfinished {
    bool is_locked;
    bool is_cut;
    size_t length;
    char text[STRING_LIMIT];
};

enum line_fate {
    LINE_UNDECIDED,
    LINE_SHOWN,
    LINE_HIDDEN,
};

__thread bool output_fd_1_is_muted __attribute__((tls_model("initial-exec")));

static struct unfinished unfinished[CHANNEL_COUNT];
/* By thread, so that one thread's hidden line cannot swallow another's output. */
static __thread uint8_t fates[CHANNEL_COUNT] __attribute__((tls_model("initial-exec")));
/* On a page that any fork wipes. A child that ran no fork handlers must not write our rings. */
static bool *is_own_process;
/* glibc's: a size of 4 bytes, then the text. */
static const char *const *abort_message;

static enum origin origin_of(enum channel channel) {
    return channel == CHANNEL_STDERR || channel == CHANNEL_FD_2 ? FROM_STDERR : FROM_STDOUT;
}

static void forget_parent(void) {
    for (size_t i = 0; i < CHANNEL_COUNT; i++) {
        unfinished[i].is_locked = unfinished[i].is_cut = false;
        unfinished[i].length = 0;
    }
    *is_own_process = true;
}

void output_start(void) {
    static bool without_a_page;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(page, 1, MADV_WIPEONFORK);
    is_own_process = page == MAP_FAILED ? &without_a_page : page;
    *is_own_process = true;
    pthread_atfork(NULL, NULL, forget_parent);
    abort_message = lookup_first("__abort_msg");
    destination_start();
    lines_start();
    error_calls_redirect();
}

/* Never waits for long: the holder may be the code that this signal handler interrupted. */
static inline bool try_lock(struct unfinished *line) {
    if (!load_relaxed(&preload_has_threads)) {
        bool was_free = !load_relaxed(&line->is_locked);
        store_relaxed(&line->is_locked, true);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        return was_free;
    }
    /* Pairs with the release in unlock(), and covers the line. */
    for (int i = 0; i < LOCK_ATTEMPTS; i++)
        if (!load_relaxed(&line->is_locked) && swap_if(&line->is_locked, false, true))
            return true;
    return false;
}

static void unlock(struct unfinished *line) {
    store_release(&line->is_locked, false);
}

/* A progress bar redraws its line for hours, and only the last drawing counts. */
__attribute__((noinline)) static void drop_old_drawings(struct unfinished *line, const char **data,
                                                        size_t *size) {
    size_t length = load_relaxed(&line->length);
    const char *rewind = memrchr(*data, '\r', *size - 1);
    const char *kept = rewind ? line->text + length : memrchr(line->text, '\r', length);
    if (!kept)
        return;
    length -= (size_t)(kept - line->text);
    memmove(line->text, kept, length);
    store_relaxed(&line->length, length);
    line->is_cut &= !rewind && kept == line->text;
    *size -= rewind ? (size_t)(rewind - *data) : 0;
    *data = rewind ? rewind : *data;
}

static inline void extend(struct unfinished *line, const char *data, size_t size) {
    if (size > sizeof line->text - load_relaxed(&line->length))
        drop_old_drawings(line, &data, &size);
    size_t length = load_relaxed(&line->length);
    size_t fitting = min_size(size, sizeof line->text - length);
    copy_text(line->text + length, data, fitting);
    line->is_cut |= fitting < size;
    store_relaxed(&line->length, length + fitting);
}

static void finish(enum channel channel) {
    struct unfinished *line = &unfinished[channel];
    line_record(origin_of(channel), line->text, load_relaxed(&line->length), line->is_cut);
    line->is_cut = false;
    store_relaxed(&line->length, 0);
}

static inline void add_whole_lines(enum channel channel, const char *data, size_t size) {
    for (const char *end = data + size; data < end;) {
        const char *stop = find_control(data, end);
        if (stop == end || *stop == '\n') {
            line_record_plain(origin_of(channel), data, (size_t)(stop - data));
        } else {
            stop = memchr(stop, '\n', (size_t)(end - stop)) ?: end;
            line_record(origin_of(channel), data, (size_t)(stop - data), false);
        }
        data = stop < end ? stop + 1 : end;
    }
}

static void add_pieces(enum channel channel, const char *data, size_t size) {
    struct unfinished *line = &unfinished[channel];
    const char *end = data + size;
    for (const char *newline;
         data < end && (newline = *data == '\n' ? data : memchr(data, '\n', (size_t)(end - data)));
         data = newline + 1) {
        if (!load_relaxed(&line->length)) {
            line_record(origin_of(channel), data, (size_t)(newline - data), false);
            continue;
        }
        if (newline > data)
            extend(line, data, (size_t)(newline - data));
        finish(channel);
    }
    if (data < end)
        extend(line, data, (size_t)(end - data));
}

__attribute__((noinline)) static void note_bytes(enum channel channel, size_t size,
                                                 const char *what) {
    char buffer[64];
    struct text note = text_over(buffer, sizeof buffer);
    text_append(&note, "[");
    text_append_number(&note, size, 10, 1);
    text_append(&note, what);
    line_record(origin_of(channel), note.data, note.length, false);
}

/* A child of vfork may use its parent's ring, but must not make one: its descriptors are its own.
 */
static inline bool may_record(void) {
    if (!*is_own_process || !settings_reaches(AFTERLOG_THRESHOLD_RECORD, LEVEL_FATAL))
        return false;
    return thread_is_recording() || (process_is_known() && process_segment());
}

void output_leave_out(enum channel channel, size_t size) {
    if (!may_record())
        return;
    struct unfinished *line = &unfinished[channel];
    if (try_lock(line)) {
        size += load_relaxed(&line->length);
        store_relaxed(&line->length, 0);
        line->is_cut = false;
        unlock(line);
    }
    note_bytes(channel, size, " bytes of bulk output]");
}

__attribute__((noinline)) static void add_any(enum channel channel, const char *data, size_t size) {
    if (!size || (channel == CHANNEL_FD_1 && output_fd_1_is_muted) || !may_record())
        return;
    struct unfinished *line = &unfinished[channel];
    if (*data == 'A' && memchr(data, '\n', size))
        lines_notice_abort(origin_of(channel), data, size);
    if (size >= BINARY_PROBE_SIZE && memchr(data, '\0', BINARY_PROBE_SIZE)) {
        note_bytes(channel, size, " bytes of binary data]");
        return;
    }
    size_t left_out = origin_of(channel) == FROM_STDOUT ? flood_admit(data, size) : 0;
    if (left_out)
        output_leave_out(channel, left_out);
    data += left_out;
    size -= left_out;
    if ((data[size - 1] == '\n' && !load_relaxed(&line->length)) || !try_lock(line)) {
        add_whole_lines(channel, data, size);
    } else {
        add_pieces(channel, data, size);
        unlock(line);
    }
}

/* Most calls of a C++ stream add a few bytes to a line under way, and nothing else. */
void output_add(enum channel channel, const char *data, size_t size) {
    struct unfinished *line = &unfinished[channel];
    if (size && size < BINARY_PROBE_SIZE && data[size - 1] != '\n' && thread_is_recording() &&
        find_control(data, data + size) == data + size && try_lock(line)) {
        extend(line, data, size);
        unlock(line);
    } else {
        add_any(channel, data, size);
    }
}

void output_add_line(enum channel channel, const char *text, size_t length) {
    if (load_relaxed(&unfinished[channel].length)) {
        output_add(channel, text, length);
        output_add(channel, "\n", 1);
    } else if (may_record()) {
        if (channel == CHANNEL_STDOUT)
            flood_admit(text, 0);
        add_whole_lines(channel, text, length);
    }
}

void output_add_start(enum channel channel, const char *data, size_t size, size_t total) {
    if (!may_record())
        return;
    output_add(channel, data, size);
    struct unfinished *line = &unfinished[channel];
    if (try_lock(line)) {
        line->is_cut = true;
        finish(channel);
        unlock(line);
    }
    note_bytes(channel, total - size, " more bytes of the same call]");
}

static enum line_fate fate_of(const char *line, const char *end) {
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    return line_is_hidden(line, (size_t)((newline ? newline : end) - line)) ? LINE_HIDDEN
                                                                            : LINE_SHOWN;
}

/* The end of the lines from `data` on that share the first one's fate. */
static const char *end_of_run(const char *data, const char *end, enum line_fate fate) {
    for (const char *newline; (newline = memchr(data, '\n', (size_t)(end - data)));) {
        data = newline + 1;
        if (data == end || fate_of(data, end) != fate)
            return data;
    }
    return end;
}

ssize_t output_filter(enum channel channel, const char *data, size_t size, output_sink *sink,
                      void *target) {
    if (!size || !may_record())
        return sink(target, data, size);
    const char *at = data;
    for (const char *end = data + size; at < end;) {
        enum line_fate fate = fates[channel] ? fates[channel] : fate_of(at, end);
        size_t length = (size_t)(end_of_run(at, end, fate) - at);
        ssize_t taken = fate == LINE_HIDDEN ? (ssize_t)length : sink(target, at, length);
        if (taken <= 0)
            return at == data ? taken : at - data;
        output_add(channel, at, (size_t)taken);
        at += taken;
        fates[channel] = at[-1] == '\n' ? LINE_UNDECIDED : fate;
        if ((size_t)taken < length)
            break;
    }
    return at - data;
}

void output_finish(void) {
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (!load_relaxed(&unfinished[channel].length) || !may_record() ||
            !try_lock(&unfinished[channel]))
            continue;
        finish(channel);
        unlock(&unfinished[channel]);
    }
}

void output_add_abort_message(void) {
    char text[ABORT_MESSAGE_SIZE];
    /* One abort may come here twice: before the program's handler, and after it. */
    static const char *recorded;
    if (!abort_message || *abort_message == recorded || !may_record())
        return;
    recorded = *abort_message;
    size_t size = memory_copy((uintptr_t)*abort_message + sizeof(uint32_t), text, sizeof text);
    add_whole_lines(CHANNEL_STDERR, text, strnlen(text, size));
}
