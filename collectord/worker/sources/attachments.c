/* The memory regions that the program attached, and the output of its callback. */
#include "collectord/base/memory.h"
#include "collectord/worker/source.h"
#include "shm/format/names.h"

static bool is_taken(const struct incident_files *files, const char *name) {
    for (size_t i = 0; i < files->attachment_count; i++)
        if (strcmp(files->attachments[i].name, name) == 0)
            return true;
    return false;
}

/* Takes the content over. */
static void add(struct incident_files *files, const char *name, struct blob content,
                const char *problem) {
    if (!attachment_name_is_valid(name) || is_taken(files, name) ||
        files->attachment_count == ARRAY_SIZE(files->attachments))
        problem = "its name is not valid";
    json_array_append_new(json_object_get(files->summary, "attachments"),
                          json_pack("{so so so}", "name", json_text(name), "size",
                                    json_integer_if(!problem, (json_int_t)content.size), "problem",
                                    json_text(problem)));
    if (problem) {
        free(content.data);
        return;
    }
    struct attachment *attachment = &files->attachments[files->attachment_count++];
    copy_string(attachment->name, sizeof attachment->name, name);
    attachment->content = content;
}

static void copy_regions(struct incident_files *files, const struct segment_header *header,
                         struct live_process *process) {
    size_t room = REGIONS_SIZE_MAX;
    for (const struct region *region = header->regions; region < header->regions + REGION_COUNT;
         region++) {
        if (!region->size)
            continue;
        if (!process || region->size > room) {
            add(files, region->name, (struct blob){0},
                process ? "over the size limit"
                        : "the collector did not reach the process in time");
            continue;
        }
        room -= region->size;
        struct blob content = {xmalloc(region->size), region->size};
        add(files, region->name, content,
            live_process_read(process, region->address, content.data, content.size)
                ? NULL
                : "its memory could not be read");
    }
}

static void copy_output(struct incident_files *files, const struct segment_reader *reader,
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
            add(files, output.name,
                (struct blob){xmemdup(chunk.data + sizeof output, size, size), size}, NULL);
        else
            add(files, output.name, (struct blob){0},
                output.outcome == ATTACHMENT_TIMED_OUT ? "the callback did not return in time"
                                                       : "the callback crashed");
        return;
    }
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    if (!capture_expects_process(capture))
        return;
    copy_regions(capture->files, &capture->reader->header, capture->process);
    if (capture->evidence)
        copy_output(capture->files, capture->reader, capture->evidence->sequence);
}

const struct source attachments_source = {.copy = copy};
