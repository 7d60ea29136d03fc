/* The memory regions that the program attached, and the output of its callback. */
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/worker/source.h"
#include "shm/format/names.h"

/* Takes the content over. */
static void add(struct draft *draft, const char *name, struct blob content, const char *problem) {
    auto_free char *path = concat(ATTACHMENTS_FOLDER "/", name, NULL);
    if (!attachment_name_is_valid(name) || draft_find(draft, path))
        problem = "its name is not valid";
    if (problem)
        free(content.data);
    else if (!draft_add_buffer(draft, path, content))
        problem = "the incident has too many files";
    *array_push(draft->summary->attachments, draft->summary->attachment_count) =
        (struct attachment_entry){.name = stored_text(name),
                                  .size = optional_if(!problem, (int64_t)content.size),
                                  .problem = stored_text(problem)};
}

static void copy_regions(struct draft *draft, const struct segment_header *header,
                         struct live_process *process) {
    size_t room = REGIONS_SIZE_MAX;
    for (const struct region *region = header->regions; region < header->regions + REGION_COUNT;
         region++) {
        if (!region->size)
            continue;
        if (!process || region->size > room) {
            add(draft, region->name, (struct blob){0},
                process ? "over the size limit"
                        : "the collector did not reach the process in time");
            continue;
        }
        room -= region->size;
        struct blob content = {xmalloc(region->size), region->size};
        add(draft, region->name, content,
            live_process_read(process, region->address, content.data, content.size)
                ? NULL
                : "its memory could not be read");
    }
}

static void copy_output(struct draft *draft, const struct segment_reader *reader,
                        uint32_t sequence) {
    for (struct chunk_view chunk = {0}; segment_reader_next(reader, &chunk);) {
        struct attachment_chunk output;
        memcpy(&output, chunk.data, sizeof output);
        if (chunk.kind != CHUNK_ATTACHMENT || output.sequence != sequence ||
            output.outcome == ATTACHMENT_EMPTY)
            continue;
        output.name[sizeof output.name - 1] = '\0';
        size_t size =
            min_size(output.size, min_size(chunk.size - sizeof output, CALLBACK_OUTPUT_MAX));
        if (output.outcome == ATTACHMENT_WRITTEN)
            add(draft, output.name,
                (struct blob){xmemdup(chunk.data + sizeof output, size, size), size}, NULL);
        else
            add(draft, output.name, (struct blob){0},
                output.outcome == ATTACHMENT_TIMED_OUT ? "the callback did not return in time"
                                                       : "the callback crashed");
        return;
    }
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    if (!capture_expects_process(capture))
        return;
    copy_regions(capture->draft, &capture->reader->header, capture->process);
    if (capture->evidence)
        copy_output(capture->draft, capture->reader, capture->evidence->sequence);
}

const struct source attachments_source = {.copy = copy};
