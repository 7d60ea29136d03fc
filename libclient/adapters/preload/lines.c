#include "libclient/adapters/preload/lines.h"

#include "libclient/adapters/preload/destination.h"
#include "libclient/adapters/preload/error_pattern.h"
#include "libclient/adapters/preload/role.h"
#include "libclient/adapters/preload/scan.h"
#include "libclient/adapters/preload/shapes.h"
#include "libclient/core/settings.h"
#include "libclient/crash/ending.h"
#include "libclient/crash/mpi_abort.h"
#include "libclient/log/marker.h"
#include "libclient/log/ring_writer.h"
#include "libclient/log/sites.h"
#include "shm/base/util.h"
#include "shm/format/gpu_lines.h"
#include "shm/format/record.h"
#include "shm/job/job_output.h"

#define ESCAPE '\033'
/* Buffers of these sizes are on the stack of whoever prints, which may be a small signal stack. */
#define PLAIN_LINE_SIZE 1024
#define PLACE_SIZE 192
#define PREFIX_SIZE 512

static struct afterlog_site_v1 sites[] = {
    [FROM_STDOUT] = {.component = "stdout", .level = LEVEL_INFO},
    [FROM_STDERR] = {.component = "stderr", .level = LEVEL_INFO},
};
static struct afterlog_site_v1 redirected_sites[] = {
    [FROM_STDOUT] = {.function = REDIRECTED_MARK, .component = "stdout", .level = LEVEL_INFO},
    [FROM_STDERR] = {.function = REDIRECTED_MARK, .component = "stderr", .level = LEVEL_INFO},
};
int lines_quiet_below;
static bool raises_markers;

void lines_start(void) {
    lines_quiet_below = settings_read_level("AFTERLOG_QUIET_BELOW", LEVEL_TRACE);
    raises_markers = !role_is_relay();
    error_pattern_start();
}

static bool is_redirected(enum origin origin) {
    return destination_of(origin == FROM_STDERR ? 2 : 1) != DESTINATION_JOB;
}

/* The end, which in a path says most. */
static struct piece tail_of(struct piece place) {
    size_t length = min_size(place.length, PLACE_SIZE - 1);
    return length < place.length ? (struct piece){place.data + place.length - length, length}
                                 : place;
}

static uint32_t slot_for(struct piece *text, bool is_cut) {
    is_cut |= text->length > STRING_LIMIT;
    text->length = min_size(text->length, STRING_LIMIT);
    return (uint32_t)text->length | (is_cut ? STRING_CUT : 0);
}

static inline char *put_string(char *out, struct piece text) {
    copy_text(out, text.data, text.length);
    return out + text.length + 1;
}

static enum ring_kind ring_for(enum origin origin, enum level level) {
    return level >= LEVEL_WARN     ? RING_WARNINGS
           : origin == FROM_STDERR ? RING_STDERR
                                   : RING_ORDINARY;
}

/* A record that carries its site, as a line's place is known only now. */
static void write_with_site(enum origin origin, const struct library_line *line, bool is_cut) {
    static const struct afterlog_site_v1 own_site = {.head = RECORD_OWN_SITE};
    const struct piece strings[] = {
        tail_of(line->file), tail_of(line->function), {line->component, strlen(line->component)}};
    const char *mark = is_redirected(origin) ? REDIRECTED_MARK : "";
    struct site_entry entry = {sizeof entry + sizeof "%s" + strlen(mark), RECORD_OWN_SITE,
                               line->line, line->level};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        entry.size += (uint32_t)strings[i].length + 1;
    entry.size = (uint32_t)round_up(entry.size, 8);
    struct piece text = line->message;
    uint32_t slot = slot_for(&text, is_cut);
    char *record = (char *)ring_reserve_for(ring_for(origin, line->level), &own_site,
                                            entry.size + sizeof slot + text.length);
    if (!record)
        return;
    char *out = mempcpy(record + RECORD_PREFIX_SIZE, &entry, sizeof entry);
    out = mempcpy(out, "%s", sizeof "%s");
    out = put_string(put_string(out, strings[0]), strings[1]);
    put_string(stpcpy(out - 1, mark) + 1, strings[2]);
    copy_text(mempcpy(record + RECORD_PREFIX_SIZE + entry.size, &slot, sizeof slot), text.data,
              text.length);
    ring_commit((uint64_t *)record);
}

static void write_plain(enum origin origin, struct piece text, bool is_cut) {
    struct afterlog_site_v1 *site = &(is_redirected(origin) ? redirected_sites : sites)[origin];
    /* Pairs with the release in sites_register(). */
    if (!load_acquire(&site->signature))
        sites_resolve(site, "%s", &(struct format_plan){0});
    if (record_site_id(site->head) == RECORD_OWN_SITE) {
        write_with_site(origin,
                        &(struct library_line){
                            .component = site->component, .level = site->level, .message = text},
                        is_cut);
        return;
    }
    uint32_t slot = slot_for(&text, is_cut);
    char *record =
        (char *)ring_reserve_for(ring_for(origin, LEVEL_INFO), site, sizeof slot + text.length);
    if (!record)
        return;
    copy_text(mempcpy(record + RECORD_PREFIX_SIZE, &slot, sizeof slot), text.data, text.length);
    ring_commit((uint64_t *)record);
}

static const char *as_string(char out[PLACE_SIZE], struct piece piece) {
    piece = tail_of(piece);
    put_string(out, piece)[-1] = '\0';
    return out;
}

/* A hash of the words that have no digit, which is equal for repeats of one message. */
static uint64_t wording_of(struct piece message) {
    uint64_t wording = 1;
    uint64_t word = 0;
    bool has_digit = false;
    for (size_t at = 0; at <= message.length; at++) {
        unsigned char letter = at < message.length ? (unsigned char)message.data[at] : ' ';
        has_digit |= letter >= '0' && letter <= '9';
        word = word * 31 + letter;
        if (letter == ' ') {
            wording = has_digit ? wording : wording * 1000003 + word;
            word = has_digit = false;
        }
    }
    return wording;
}

__attribute__((noinline)) static void raise_marker(const struct library_line *line) {
    char file[PLACE_SIZE];
    char function[PLACE_SIZE];
    char buffer[PLAIN_LINE_SIZE];
    struct text message = text_over(buffer, sizeof buffer);
    text_append_bytes(&message, line->message.data, line->message.length);
    text_mark_cut(&message);
    /* Markers without a place are limited by what stands here for the format. */
    const struct site site = {line->component,
                              as_string(file, line->file),
                              as_string(function, line->function),
                              line->component,
                              line->line,
                              line->level};
    marker_raise_for(&(struct trigger){.kind = EVIDENCE_ERROR,
                                       .site = &site,
                                       .message = message.data,
                                       .wording = wording_of(line->message)});
}

static bool begins_with(struct piece text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* ROCm's fault line is no error marker, since the abort that follows is the incident. */
__attribute__((noinline)) static bool record_rocm_fault(struct piece text, bool is_cut) {
    if (!begins_with(text, ROCM_MEMORY_FAULT) && !begins_with(text, ROCM_HARDWARE_EXCEPTION))
        return false;
    ending_explain_abort(text.data, text.length);
    if (settings_reaches(AFTERLOG_THRESHOLD_RECORD, LEVEL_FATAL))
        write_with_site(
            FROM_STDERR,
            &(struct library_line){.component = "ROCr", .level = LEVEL_FATAL, .message = text},
            is_cut);
    return true;
}

static void notice_hip_abort(struct library_line *line) {
    if (!memmem(line->message.data, line->message.length, HIP_QUEUE_ERROR, strlen(HIP_QUEUE_ERROR)))
        return;
    ending_explain_abort(line->message.data, line->message.length);
    line->level = LEVEL_FATAL;
    line->continues = true;
}

void lines_notice_abort(enum origin origin, const char *data, size_t size) {
    if (origin == FROM_STDERR && *data == 'A' && raises_markers)
        mpi_abort_notice_text(data, size);
}

static void record_plain(enum origin origin, struct piece text, bool is_cut) {
    /* A record's text ends at a NUL. */
    while (text.length && !*text.data)
        text = (struct piece){text.data + 1, text.length - 1};
    if (!text.length)
        return;
    lines_notice_abort(origin, text.data, text.length);
    if (origin == FROM_STDERR && (*text.data == 'M' || *text.data == 'H') && raises_markers &&
        record_rocm_fault(text, is_cut))
        return;
    struct library_line line;
    bool is_known = shape_recognize(text.data, text.length, &line);
    if (is_known && *text.data == ':' && line.level == LEVEL_ERROR && raises_markers)
        notice_hip_abort(&line);
    bool may_mark = is_known && line.component && !line.continues;
    if (load_relaxed(&error_pattern_is_set) && error_pattern_matches(text.data, text.length)) {
        /* A marker has the level error, also for a plain line that calls itself fatal. */
        if (!is_known || !line.component)
            line = (struct library_line){.message = text};
        line.level = line.level < LEVEL_ERROR ? LEVEL_ERROR : line.level;
        is_known = true;
        may_mark = !line.continues;
    }
    if (!settings_reaches(AFTERLOG_THRESHOLD_RECORD, is_known ? line.level : LEVEL_INFO))
        return;
    if (!is_known) {
        write_plain(origin, text, is_cut);
        return;
    }
    line.component = line.component ?: sites[origin].component;
    write_with_site(origin, &line, is_cut);
    if (raises_markers && may_mark && settings_reaches(AFTERLOG_THRESHOLD_DUMP, line.level))
        raise_marker(&line);
}

/* Leaves out a terminal's control sequences: ESC, "[", parameters, and a final byte from "@" on. */
static void append_without_colours(struct text *out, struct piece text) {
    const char *end = text.data + text.length;
    for (const char *at = text.data; at < end && !out->cut;) {
        const char *escape = memmem(at, (size_t)(end - at), "\033[", 2);
        text_append_bytes(out, at, (size_t)((escape ? escape : end) - at));
        if (!escape)
            return;
        for (at = escape + 2; at < end && *at++ < '@';)
            continue;
    }
}

__attribute__((noinline)) static void record_coloured(enum origin origin, struct piece text,
                                                      bool is_cut) {
    char buffer[PLAIN_LINE_SIZE];
    struct text plain = text_over(buffer, sizeof buffer);
    append_without_colours(&plain, text);
    record_plain(origin, (struct piece){plain.data, plain.length}, is_cut || plain.cut);
}

void line_record_plain(enum origin origin, const char *text, size_t length) {
    record_plain(origin, (struct piece){text, length}, false);
}

/* Of tqdm's bar, which ends as "[00:03<00:09, 2it/s]" and has no newline, so that a line that is
 * logged meanwhile follows it. The whole text if it is no such bar. */
static size_t bar_length(struct piece text) {
    const char *end = text.data + text.length;
    for (const char *times = text.data; (times = memchr(times, '[', (size_t)(end - times)));) {
        const char *start = ++times;
        while (times < end && *times >= '0' && *times <= ':')
            times++;
        if (end - times < 2 || times - start < 5 || times[-3] != ':' ||
            (*times != '<' && memcmp(times, ", ", 2) != 0))
            continue;
        const char *close = memchr(times, ']', (size_t)(end - times));
        return close ? (size_t)(close + 1 - text.data) : text.length;
    }
    return text.length;
}

static void record_drawn(enum origin origin, struct piece text, bool is_cut) {
    if (memchr(text.data, ESCAPE, text.length))
        record_coloured(origin, text, is_cut);
    else
        record_plain(origin, text, is_cut);
}

void line_record(enum origin origin, const char *text, size_t length, bool is_cut) {
    if (find_control(text, text + length) == text + length) {
        record_plain(origin, (struct piece){text, length}, is_cut);
        return;
    }
    while (length && text[length - 1] == '\r')
        length--;
    /* Of a progress bar, what was drawn last. */
    const char *rewind = memrchr(text, '\r', length);
    struct piece line = rewind ? (struct piece){rewind + 1, (size_t)(text + length - rewind - 1)}
                               : (struct piece){text, length};
    size_t bar = rewind ? bar_length(line) : line.length;
    size_t rest = bar;
    while (rest < line.length && line.data[rest] == ' ')
        rest++;
    record_drawn(origin, (struct piece){line.data, bar}, is_cut && rest == line.length);
    if (rest < line.length)
        record_drawn(origin, (struct piece){line.data + rest, line.length - rest}, is_cut);
}

bool line_is_hidden(const char *text, size_t length) {
    char buffer[PREFIX_SIZE];
    struct text plain = text_over(buffer, sizeof buffer);
    append_without_colours(&plain, (struct piece){text, length});
    struct library_line line;
    /* A line is never both hidden and left out of the ring. */
    return shape_recognize(plain.data, plain.length, &line) && line.component &&
           (int)line.level < lines_quiet_below &&
           settings_reaches(AFTERLOG_THRESHOLD_RECORD, line.level) &&
           !error_pattern_matches(text, length);
}
