#include "shm/read/history.h"

#include <stdlib.h>

#include "shm/base/util.h"
#include "shm/format/decode.h"
#include "shm/format/record.h"

#define SITE_COUNT_MAX (1U << 20)

struct source {
    struct ring_copy copy;
    uint64_t mark; /* of the ring, if it is followed */
    struct ring_cursor cursor;
    size_t position;
    struct raw_record next;
    uint64_t order_ticks; /* never falls, so a counter that steps back cannot reorder a thread */
};

struct history {
    struct source sources[RING_COUNT_MAX];
    size_t source_count;
    struct source *heap[RING_COUNT_MAX]; /* by order_ticks */
    size_t heap_size;
    bool started;
    uint64_t from_ticks;
    uint64_t until_ticks;

    char *site_bytes;
    size_t site_bytes_size;
    struct site *sites; /* by id */
    size_t site_count;

    struct losses losses;
    char message[MESSAGE_SIZE_MAX];
};

static bool copy_ring(struct history *history, const void *ring, size_t size) {
    if (history->source_count == RING_COUNT_MAX) {
        history->losses.damaged++;
        return true;
    }
    return ring_copy_init(&history->sources[history->source_count++].copy, ring, size) == 0;
}

static size_t site_bytes_used(const struct chunk_view *chunk) {
    /* Pairs with the release in append_entry(), and covers the entries. */
    size_t used = load_acquire(&((const struct site_chunk *)chunk->data)->used);
    return min_size(used, chunk->size - sizeof(struct site_chunk)) / 8 * 8;
}

static bool copy_sites(struct history *history, const struct chunk_view *chunk) {
    size_t used = site_bytes_used(chunk);
    char *bytes = realloc(history->site_bytes, history->site_bytes_size + used + 1);
    if (!bytes)
        return false;
    memcpy(bytes + history->site_bytes_size, chunk->data + sizeof(struct site_chunk), used);
    history->site_bytes = bytes;
    history->site_bytes_size += used;
    return true;
}

static bool index_sites(struct history *history) {
    history->site_count =
        min_size(history->site_bytes_size / sizeof(struct site_entry), SITE_COUNT_MAX) + 1;
    if (!(history->sites = calloc(history->site_count, sizeof *history->sites)))
        return false;
    for (size_t at = 0; at < history->site_bytes_size;) {
        uint32_t id;
        struct site site;
        size_t size =
            site_entry_read(history->site_bytes + at, history->site_bytes_size - at, &id, &site);
        if (size && id < history->site_count && !history->sites[id].format)
            history->sites[id] = site;
        at += size ? size : 8;
    }
    return true;
}

/* Call it after copying the rings, so that every record copied finds its site. */
static bool update_sites(struct history *history, const struct segment_reader *reader) {
    size_t size = 0;
    for (struct chunk_view chunk = {0}; segment_reader_next(reader, &chunk);)
        size += chunk.kind == CHUNK_SITES ? site_bytes_used(&chunk) : 0;
    if (history->sites && size == history->site_bytes_size)
        return true;
    free(history->sites);
    history->sites = NULL;
    history->site_count = history->site_bytes_size = 0;
    for (struct chunk_view chunk = {0}; segment_reader_next(reader, &chunk);)
        if (chunk.kind == CHUNK_SITES && !copy_sites(history, &chunk))
            return false;
    return index_sites(history);
}

struct history *history_new_empty(void) {
    struct history *history = calloc(1, sizeof *history);
    if (history)
        history->until_ticks = UINT64_MAX;
    return history;
}

size_t rings_aside_in(const struct chunk_view *chunk, const struct evidence *evidence,
                      struct ring_aside out[RING_KIND_COUNT]) {
    size_t count = 0;
    if (evidence->history.size)
        out[count++] = (struct ring_aside){chunk->data + evidence->history.offset,
                                           evidence->history.size, evidence->history_mark};
    for (size_t i = 0; i < ARRAY_SIZE(evidence->other_histories); i++) {
        struct extent extent = evidence->other_histories[i];
        const struct chunk *ring = (const struct chunk *)(chunk->data + extent.offset);
        if (extent.size >= sizeof *ring)
            out[count++] = (struct ring_aside){ring, extent.size, load_relaxed(&ring->mark)};
    }
    return count;
}

static bool is_set_aside(uint64_t mark, const struct ring_aside *asides, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (asides[i].mark == mark)
            return true;
    return false;
}

struct history *history_new(const struct segment_reader *reader, const struct ring_aside *asides,
                            size_t aside_count) {
    struct history *history = history_new_empty();
    if (!history)
        return NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < aside_count; i++)
        ok = copy_ring(history, asides[i].ring, asides[i].size);
    struct chunk_view chunk = {0};
    while (ok && segment_reader_next(reader, &chunk))
        if (chunk.kind == CHUNK_RING && !is_set_aside(chunk.mark, asides, aside_count))
            ok = copy_ring(history, chunk.data, chunk.size);
    history->losses.damaged += chunk.damaged_pages;
    if (ok && update_sites(history, reader))
        return history;
    history_free(history);
    return NULL;
}

/* Rings keep their order, so the search from `hint` is short. NULL if there are too many. */
static struct source *source_of(struct history *history, uint64_t mark, size_t hint) {
    for (size_t i = 0; i < history->source_count; i++) {
        struct source *source = &history->sources[(hint + i) % history->source_count];
        if (source->mark == mark)
            return source;
    }
    if (history->source_count == RING_COUNT_MAX)
        return NULL;
    history->sources[history->source_count].mark = mark;
    return &history->sources[history->source_count++];
}

bool history_renew(struct history *history, const struct segment_reader *reader,
                   struct ring_horizon horizon) {
    for (size_t i = 0; i < history->source_count; i++) {
        ring_copy_done(&history->sources[i].copy);
        history->sources[i].position = 0;
    }
    history->started = false;
    history->heap_size = 0;
    history->losses = (struct losses){0};
    history_limit(history, 0, UINT64_MAX);

    struct chunk_view chunk = {0};
    for (size_t count = 0; segment_reader_next(reader, &chunk);) {
        if (chunk.kind != CHUNK_RING)
            continue;
        struct source *source = source_of(history, chunk.mark, count++);
        if (!source)
            history->losses.damaged++;
        else if (ring_copy_init_since(&source->copy, chunk.data, chunk.size, &source->cursor,
                                      horizon) < 0)
            return false;
    }
    history->losses.damaged += chunk.damaged_pages;
    return update_sites(history, reader);
}

void history_free(struct history *history) {
    if (!history)
        return;
    for (size_t i = 0; i < history->source_count; i++)
        ring_copy_done(&history->sources[i].copy);
    free(history->site_bytes);
    free(history->sites);
    free(history);
}

void history_limit(struct history *history, uint64_t from_ticks, uint64_t until_ticks) {
    history->from_ticks = from_ticks;
    history->until_ticks = until_ticks;
}

static bool advance(const struct history *history, struct source *source) {
    while (ring_copy_next(&source->copy, &source->position, &source->next)) {
        /* What was overwritten is older still, so it was cleared rather than lost. */
        if (source->next.ticks < history->from_ticks)
            source->copy.losses.overwritten = 0;
        if (source->next.ticks < history->from_ticks || source->next.ticks > history->until_ticks)
            continue;
        if (source->next.ticks > source->order_ticks)
            source->order_ticks = source->next.ticks;
        return true;
    }
    return false;
}

static void sift_down(struct history *history, size_t at) {
    struct source **heap = history->heap;
    for (size_t child; (child = 2 * at + 1) < history->heap_size; at = child) {
        if (child + 1 < history->heap_size &&
            heap[child + 1]->order_ticks < heap[child]->order_ticks)
            child++;
        if (heap[at]->order_ticks <= heap[child]->order_ticks)
            return;
        struct source *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void start_merge(struct history *history) {
    history->started = true;
    for (size_t i = 0; i < history->source_count; i++)
        if (advance(history, &history->sources[i]))
            history->heap[history->heap_size++] = &history->sources[i];
    for (size_t i = history->heap_size / 2; i-- > 0;)
        sift_down(history, i);
}

static bool decode(struct history *history, const struct raw_record *raw,
                   struct history_record *out) {
    size_t site_size = 0;
    if (raw->site_id == RECORD_OWN_SITE) {
        uint32_t id;
        if (!(site_size = site_entry_read(raw->payload, raw->size, &id, &out->site)))
            return false;
    } else if (raw->site_id < history->site_count && history->sites[raw->site_id].format) {
        out->site = history->sites[raw->site_id];
    } else {
        return false;
    }
    struct text message = text_over(history->message, sizeof history->message);
    if (decode_message(&message, out->site.format, raw->payload + site_size,
                       raw->size - site_size) < 0)
        return false;
    text_mark_cut(&message);
    out->tid = raw->tid;
    out->arguments = raw->payload + site_size;
    out->arguments_size = raw->size - site_size;
    out->message = message.data;
    out->length = message.length;
    return true;
}

bool history_next(struct history *history, struct history_record *out) {
    if (!history->started)
        start_merge(history);
    while (history->heap_size) {
        struct source *source = history->heap[0];
        struct raw_record raw = source->next;
        out->ticks = source->order_ticks;
        if (!advance(history, source))
            history->heap[0] = history->heap[--history->heap_size];
        sift_down(history, 0);
        if (decode(history, &raw, out))
            return true;
        history->losses.damaged++;
    }
    return false;
}

struct losses history_losses(const struct history *history) {
    struct losses total = history->losses;
    for (size_t i = 0; i < history->source_count; i++) {
        const struct losses *losses = &history->sources[i].copy.losses;
        total.overwritten += losses->overwritten;
        total.incomplete += losses->incomplete;
        total.damaged += losses->damaged;
    }
    return total;
}
