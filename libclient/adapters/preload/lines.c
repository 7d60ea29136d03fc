#include "libclient/adapters/preload/lines.h"

#include "libclient/adapters/preload/error_pattern.h"
#include "libclient/adapters/preload/role.h"
#include "libclient/adapters/preload/shapes.h"
#include "libclient/marker.h"
#include "libclient/ring_writer.h"
#include "libclient/settings.h"
#include "libclient/sites.h"
#include "shm/record.h"
#include "shm/util.h"

#define ESCAPE '\033'
/* These are on the stack of whoever prints, which may be a small signal stack. */
#define PLAIN_LINE_SIZE 1024
#define PLACE_SIZE 192
#define PREFIX_SIZE 512

static struct afterlog_site_v1 sites[] = {
    [FROM_STDOUT] = {.component = "stdout", .level = LEVEL_INFO},
    [FROM_STDERR] = {.component = "stderr", .level = LEVEL_INFO},
};
static int quiet_below;
static bool raises_markers;

void lines_start(void) {
    quiet_below = settings_read_level("AFTERLOG_QUIET_BELOW", LEVEL_TRACE);
    raises_markers = !role_is_relay();
    error_pattern_start();
}

static void write_record(const struct site *site, uint32_t site_id, struct piece text,
                         bool is_cut) {
    size_t site_size = site_id == RECORD_OWN_SITE ? site_entry_size(site, sizeof "%s") : 0;
    size_t length = min_size(text.length, STRING_LIMIT);
    uint32_t slot = (uint32_t)length | (is_cut || length < text.length ? STRING_CUT : 0);
    uint64_t *record =
        ring_reserve(site_id, round_up(RECORD_PREFIX_SIZE + site_size + sizeof slot + length, 8));
    if (!record)
        return;
    char *out = (char *)record + RECORD_PREFIX_SIZE;
    if (site_size)
        site_entry_write(out, site_size, RECORD_OWN_SITE, site);
    memcpy(mempcpy(out + site_size, &slot, sizeof slot), text.data, length);
    ring_commit(record);
}

__attribute__((noinline)) static void raise_marker(struct site site, struct piece text) {
    char buffer[PLAIN_LINE_SIZE];
    struct text message = text_over(buffer, sizeof buffer);
    text_append_bytes(&message, text.data, text.length);
    text_mark_cut(&message);
    /* Markers without a place are limited by this name. */
    site.format = site.component;
    marker_raise(&site, &message);
}

/* Keeps the end, which in a path says most. */
static const char *as_string(char out[PLACE_SIZE], struct piece piece) {
    size_t length = min_size(piece.length, PLACE_SIZE - 1);
    if (!length)
        return NULL;
    *(char *)mempcpy(out, piece.data + piece.length - length, length) = '\0';
    return out;
}

__attribute__((noinline)) static void record_with_own_site(const struct library_line *line,
                                                           bool is_cut) {
    char file[PLACE_SIZE];
    char function[PLACE_SIZE];
    const struct site site = {"%s",
                              as_string(file, line->file),
                              as_string(function, line->function),
                              line->component,
                              line->line,
                              line->level};
    if (!settings_reaches(AFTERLOG_THRESHOLD_RECORD, site.level))
        return;
    write_record(&site, RECORD_OWN_SITE, line->message, is_cut);
    if (raises_markers && !line->continues && settings_reaches(AFTERLOG_THRESHOLD_DUMP, site.level))
        raise_marker(site, line->message);
}

static void record_plain(enum origin origin, struct piece text, bool is_cut) {
    struct afterlog_site_v1 *site = &sites[origin];
    struct library_line line;
    bool is_known = shape_recognize(text.data, text.length, &line);
    bool is_error = error_pattern_matches(text.data, text.length);
    if (is_error && !is_known)
        line = (struct library_line){.component = site->component, .message = text};
    if (is_error && line.level < LEVEL_ERROR)
        line.level = LEVEL_ERROR;
    if (is_known || is_error) {
        record_with_own_site(&line, is_cut);
    } else if (settings_reaches(AFTERLOG_THRESHOLD_RECORD, LEVEL_INFO)) {
        const struct site described = site_describe(site, "%s");
        write_record(&described, sites_id(site, "%s"), text, is_cut);
    }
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
    if (plain.length)
        record_plain(origin, (struct piece){plain.data, plain.length}, is_cut || plain.cut);
}

void line_record(enum origin origin, const char *text, size_t length, bool is_cut) {
    while (length && text[length - 1] == '\r')
        length--;
    /* Of a progress bar, what was drawn last. */
    const char *rewind = memrchr(text, '\r', length);
    struct piece line = rewind ? (struct piece){rewind + 1, (size_t)(text + length - rewind - 1)}
                               : (struct piece){text, length};
    if (memchr(line.data, ESCAPE, line.length))
        record_coloured(origin, line, is_cut);
    else if (line.length)
        record_plain(origin, line, is_cut);
}

bool lines_may_be_hidden(void) {
    return quiet_below > LEVEL_TRACE;
}

bool line_is_hidden(const char *text, size_t length) {
    char buffer[PREFIX_SIZE];
    struct text plain = text_over(buffer, sizeof buffer);
    append_without_colours(&plain, (struct piece){text, length});
    struct library_line line;
    /* A line is never both hidden and left out of the ring. */
    return shape_recognize(plain.data, plain.length, &line) && (int)line.level < quiet_below &&
           settings_reaches(AFTERLOG_THRESHOLD_RECORD, line.level) &&
           !error_pattern_matches(text, length);
}
