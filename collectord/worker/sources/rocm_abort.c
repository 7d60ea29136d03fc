/* The GPU error for which ROCm's runtime aborted the process, from the line that it printed. */
#include <signal.h>

#include "collectord/base/memory.h"
#include "collectord/worker/source.h"
#include "shm/format/gpu_lines.h"

/* Empty if the line lacks the label. */
static const char *text_after(const char *line, const char *label, const char *ends) {
    const char *start = strstr(line, label);
    start = start ? start + strlen(label) : "";
    start += strspn(start, " ");
    size_t length = strcspn(start, ends);
    while (length && strchr(". ", start[length - 1]))
        length--;
    auto_free char *text = xstrndup(start, length);
    return stored_text_copy(text);
}

static void finish(struct capture *capture, void *state) {
    (void)state;
    const char *line = capture->summary->message;
    bool is_of_memory = starts_with(line, ROCM_MEMORY_FAULT);
    bool is_of_queue = strstr(line, HIP_QUEUE_ERROR);
    if (capture->summary->signal != SIGABRT ||
        (!is_of_memory && !is_of_queue && !starts_with(line, ROCM_HARDWARE_EXCEPTION)))
        return;
    struct gpu_error *error = capture->summary->gpu_error = record_new(&gpu_error_record);
    if (is_of_queue) {
        error->name = stored_text("HIP");
        error->meaning = text_after(line, HIP_QUEUE_ERROR, "");
        auto_free char *text = concat("GPU error in HIP: ", error->meaning, NULL);
        stored_text_set(&capture->summary->dying_message, text);
        return;
    }
    error->origin = GPU_ERROR_OF_ROCM;
    error->name = stored_text(is_of_memory ? "memory access fault" : "hardware exception");
    error->meaning = text_after(line, is_of_memory ? "Reason:" : "reason :", "");
    error->address = strstr(line, "on address (nil)") ? stored_text("0x0")
                                                      : text_after(line, "on address", " .(");
    error->node = optional_if(true, (int)strtol(strchr(line, '-') + 1, NULL, 10));
}

const struct source rocm_abort_source = {.finish = finish};
