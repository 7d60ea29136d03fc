/*
 * Where an asyncio program's coroutines wait. No thread's stack has them, and each Python keeps its
 * tasks differently, so they are looked for among the garbage collector's objects.
 */
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/model/frames.h"
#include "collectord/worker/python_memory.h"

#define EVENT_LOOP_FOLDER "/asyncio/"
#define PLACES_MAX 200
/* The lists of the other generations follow the youngest's. */
#define LISTS_REACH 96

struct search {
    const struct python_reader *reader;
    struct summary *summary;
    struct string_index places;
};

static bool runs_event_loop(const struct snapshot *snapshot) {
    for (const struct thread_copy *each = snapshot->threads;
         each < snapshot->threads + snapshot->thread_count; each++)
        if (each->python_frames && memmem(each->python_frames, each->python_frames_size,
                                          EVENT_LOOP_FOLDER, strlen(EVENT_LOOP_FOLDER)))
            return true;
    return false;
}

static void count_coroutine(struct search *search, uint64_t frame) {
    struct summary *summary = search->summary;
    struct python_place place;
    python_place_of(search->reader, frame, &place);
    auto_free char *key = string_printf("%u:%s", place.line, place.file);
    size_t number = string_index_add(&search->places, key);
    if (number >= PLACES_MAX)
        return;
    if (number == summary->await_count)
        *array_push(summary->awaits, summary->await_count) =
            (struct pending_await){.function = stored_text(place.function),
                                   .file = stored_text(place.file),
                                   .line = place.line};
    summary->awaits[number].count++;
}

/* Newest first: the oldest objects are those of the imports. False if it stopped short. */
static bool search_list(struct search *search, uint64_t list) {
    uint64_t link = list;
    while ((link = python_older_link(search->reader, link)) && link != list) {
        uint64_t frame = python_suspended_frame(search->reader, link + PYTHON_LINK_SIZE);
        if (frame)
            count_coroutine(search, frame);
    }
    return link;
}

static bool is_in_script(const struct pending_await *await) {
    return frame_is_script(&(struct stack_frame){.file = await->file, .language = LANGUAGE_PYTHON});
}

static int compare_awaits(const void *left, const void *right) {
    const struct pending_await *a = left;
    const struct pending_await *b = right;
    return is_in_script(b) - is_in_script(a) ?: COMPARE(b->count, a->count)
                                             ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    struct summary *summary = capture->summary;
    /* A crash has its own stack, and is held no longer for these. */
    if (summary->reason == REASON_CRASH || !runs_event_loop(&capture->snapshot))
        return;
    auto_free struct python_memory *memory = python_memory_new(capture);
    struct search search = {memory ? python_memory_reader(memory) : NULL, summary, {0}};
    uint64_t youngest = memory ? search.reader->layout->youngest_list_address : 0;
    bool is_whole = youngest && python_older_link(search.reader, youngest);
    for (uint64_t list = youngest; is_whole && list < youngest + LISTS_REACH; list += sizeof list)
        is_whole = !python_older_link(search.reader, list) || search_list(&search, list);
    if (!is_whole && !summary->await_count)
        summary_note(summary, "no coroutines: they could not be found in this interpreter");
    else if (!is_whole || search.places.count > PLACES_MAX)
        summary_note(summary, "only the newest coroutines were read");
    if (summary->await_count)
        qsort(summary->awaits, summary->await_count, sizeof *summary->awaits, compare_awaits);
    string_index_done(&search.places);
}

const struct source coroutines_source = {.copy = copy};
