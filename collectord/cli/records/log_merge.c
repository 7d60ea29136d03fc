/*
 * Up to `width` logs are merged at once. More are merged in groups into temporary logs, and those
 * in turn. A line of a temporary log has its input's index as one more field in front.
 */
#include "collectord/cli/records/log_merge.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/temporary.h"
#include "collectord/store/log_writer.h"

/* An open log takes up to 1 MB. */
#define WIDTH_MAX 32

struct source {
    struct log_reader *reader;
    bool is_temporary;
    size_t input; /* of `record` */
    struct log_record record;
};

struct merger {
    const struct log_merge *merge;
    size_t width;
    char *line;
    const char *problem; /* with a temporary file */
};

/* Each level holds up to `width` files. The rest of the process keeps half the file limit. */
static size_t affordable_width(size_t count) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t width = WIDTH_MAX;
    for (; width > 2; width--) {
        size_t needed = width;
        for (size_t reach = width; reach < count; reach *= width)
            needed += width;
        if (needed <= limit.rlim_cur / 2)
            break;
    }
    return width;
}

static bool advance_input(const struct log_merge *merge, struct source *source) {
    while (log_reader_next(source->reader, &source->record))
        if (merge->admits(merge->context, source->input, &source->record))
            return true;
    if (log_reader_problem(source->reader))
        merge->on_damage(merge->context, source->input, log_reader_problem(source->reader));
    return false;
}

static bool advance(struct merger *merger, struct source *source) {
    if (!source->is_temporary)
        return advance_input(merger->merge, source);
    for (char *line; (line = log_reader_next_line(source->reader));) {
        source->input = strtoul(strsep(&line, "\t"), NULL, 10);
        if (log_record_split(line, &source->record))
            return true;
        merger->merge->on_damage(merger->merge->context, source->input, "a line is too long");
    }
    if (log_reader_problem(source->reader))
        merger->problem = log_reader_problem(source->reader);
    return false;
}

static bool write_record(struct merger *merger, struct log_writer *out, const struct source *from) {
    /* Cut, so that one damaged log cannot make a temporary one unreadable. */
    struct text line = text_over(merger->line, LOG_LINE_SIZE_MAX - 1);
    text_append_number(&line, from->input, 10, 1);
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++) {
        text_append(&line, "\t");
        text_append(&line, from->record.fields[i]);
    }
    line.data[line.length++] = '\n';
    return log_writer_add(out, line.data, line.length);
}

static bool is_before(const struct source *a, const struct source *b) {
    int order = strcmp(a->record.fields[LOG_TIME], b->record.fields[LOG_TIME]);
    return order ? order < 0 : a->input < b->input;
}

static void sift_down(struct source **heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], heap[at]))
            return;
        struct source *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

/* Merges the sources into `out`, or if that is NULL, to emit(). */
static void drain(struct merger *merger, struct source *sources, size_t source_count,
                  struct log_writer *out) {
    const struct log_merge *merge = merger->merge;
    struct source *heap[WIDTH_MAX];
    size_t count = 0;
    for (size_t i = 0; i < source_count; i++)
        if (advance(merger, &sources[i]))
            heap[count++] = &sources[i];
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (count && !merger->problem &&
           (out ? write_record(merger, out, heap[0])
                : merge->emit(merge->context, heap[0]->input, &heap[0]->record))) {
        if (!advance(merger, heap[0]))
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
}

/* Returns the descriptor of a temporary log, or sets the problem. */
static int drain_to_file(struct merger *merger, struct source *sources, size_t count) {
    auto_fclose FILE *file = temporary_stream_open();
    if (!file) {
        merger->problem = strerror(errno);
        return -1;
    }
    struct log_writer writer = log_writer_on(file);
    drain(merger, sources, count, &writer);
    int fd = log_writer_finish(&writer) && fseeko(file, 0, SEEK_SET) == 0 && fflush(file) == 0
                 ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0)
                 : -1;
    if (fd < 0)
        merger->problem = strerror(errno);
    return fd;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the count */
static int merge_range(struct merger *merger, size_t first, size_t end, bool is_last) {
    const struct log_merge *merge = merger->merge;
    size_t group = 1;
    while (group * merger->width < end - first)
        group *= merger->width;
    struct source sources[WIDTH_MAX];
    int fds[WIDTH_MAX];
    size_t count = 0;
    for (size_t at = first; at < end && !merger->problem; at += group, count++) {
        sources[count] = (struct source){.is_temporary = group > 1, .input = at};
        fds[count] = group > 1 ? merge_range(merger, at, min_size(at + group, end), false)
                               : merge->open(merge->context, at);
    }
    /* The readers are made only now, so that one level at a time holds buffers. */
    for (size_t i = 0; i < count; i++)
        sources[i].reader = log_reader_new(fds[i]);
    int fd = -1;
    if (!merger->problem && is_last)
        drain(merger, sources, count, NULL);
    else if (!merger->problem)
        fd = drain_to_file(merger, sources, count);
    for (size_t i = 0; i < count; i++)
        log_reader_free(sources[i].reader);
    return fd;
}

bool log_merge_run(const struct log_merge *merge) {
    auto_free char *line = xmalloc(LOG_LINE_SIZE_MAX);
    struct merger merger = {merge, affordable_width(merge->count), line, NULL};
    merge_range(&merger, 0, merge->count, true);
    if (merger.problem)
        complain("cannot merge the logs through files in %s (see TMPDIR): %s", temporary_folder(),
                 merger.problem);
    return !merger.problem;
}
