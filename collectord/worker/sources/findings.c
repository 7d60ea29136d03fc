/* What explains the failure: the state of the process and of its node. */
#include "collectord/worker/findings/inquiry.h"
#include "collectord/worker/findings/probe.h"
#include "shm/format/gpu_lines.h"

static void copy(struct capture *capture, void *inquiry) {
    inquiry_copy(inquiry, capture);
}

static void keep_last_line(struct capture *capture, void *state, struct history_record *record) {
    (void)capture;
    struct inquiry *inquiry = state;
    if (!inquiry->device_assert && strcmp(record->site.component, DEVICE_ASSERT_COMPONENT) == 0 &&
        record->site.level == LEVEL_ERROR && record->length)
        inquiry->device_assert =
            string_printf("On the GPU, at %s:%u: %.*s", path_base(record->site.file),
                          record->site.line, (int)record->length, record->message);
    if (!record->length ||
        (record->site.level < LEVEL_ERROR && strcmp(record->site.component, "stderr") != 0))
        return;
    struct last_line *line = &inquiry->lines[inquiry->line_count++ % LAST_LINE_COUNT];
    size_t length = min_size(record->length, sizeof line->text - 1);
    line->ticks = record->ticks;
    line->is_of_library =
        record->site.level >= LEVEL_ERROR && !starts_with(record->site.component, "std");
    *(char *)mempcpy(line->text, record->message, length) = '\0';
}

static void run_probes(const void *inquiry, struct probe *probe) {
    probe_files(inquiry, probe);
    probe_ports(inquiry, probe);
}

static void finish(struct capture *capture, void *state) {
    struct inquiry *inquiry = state;
    if (capture->summary->end == END_CLEAN_EXIT)
        return;
    find_dying_message(inquiry);
    find_core_file(inquiry);
    find_fault(inquiry);
    find_threads(inquiry);
    find_limits(inquiry);
    find_memory_holders(inquiry);
    find_gpu_troubles(inquiry);
    probe_run(capture->summary, capture->snapshot.root_fd, run_probes, inquiry);
    find_node_troubles(inquiry);
}

static void done(void *state) {
    struct inquiry *inquiry = state;
    for (size_t i = 0; i < inquiry->written_file_count; i++)
        free(inquiry->written_files[i]);
    free(inquiry->written_files);
    free(inquiry->directory);
    free(inquiry->device_assert);
}

const struct source findings_source = {.state_size = sizeof(struct inquiry),
                                       .copy = copy,
                                       .rewrite = keep_last_line,
                                       .finish = finish,
                                       .when = AFTER_STACKS,
                                       .done = done};
