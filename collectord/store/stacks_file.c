#include "collectord/store/stacks_file.h"

#include <errno.h>
#include <libiberty/hashtab.h>
#include <stdio_ext.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/model/json_values.h"

/* Up to this size every thread's frames are spelt out, which is easiest for jq. */
#define PLAIN_SIZE_MAX ((size_t)8 << 20)
#define HASHED_TEXT_MAX 64
#define OPENING "{\"threads\":["

/* Distinct values, numbered as they came. */
struct distinct {
    htab_t entries;
    json_t *values;
};

struct entry {
    json_t *value;
    hashval_t hash;
    size_t index;
    size_t size; /* of a frame as JSON, or 0 before that is needed */
};

struct frame_pool {
    struct distinct frames;
    struct distinct stacks;
};

/* A C++ name may have kilobytes, and the address nearly always tells frames apart. */
static hashval_t hash_frame(const json_t *frame) {
    static const char *const keys[] = {"address", "function", "file"};
    hashval_t hash = (hashval_t)member_integer(frame, "line");
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        size_t length = json_string_length(json_object_get(frame, keys[i]));
        size_t tail = min_size(length, HASHED_TEXT_MAX);
        hash = iterative_hash(member_text(frame, keys[i]) + length - tail, tail,
                              hash + (hashval_t)length);
    }
    return hash;
}

/* Its frames are shared already, so their addresses in memory stand for them. */
static hashval_t hash_stack(const json_t *frames) {
    hashval_t hash = 0;
    for (size_t i = 0; i < json_array_size(frames); i++)
        hash = hash * 31 + htab_hash_pointer(json_array_get(frames, i));
    return hash;
}

static hashval_t hash_of_entry(const void *entry) {
    return ((const struct entry *)entry)->hash;
}

static int entries_are_equal(const void *left, const void *right) {
    const struct entry *a = left;
    const struct entry *b = right;
    return a->hash == b->hash && json_equal(a->value, b->value);
}

static struct distinct distinct_new(void) {
    return (struct distinct){
        htab_create_alloc(64, hash_of_entry, entries_are_equal, free, xcalloc, free), json_array()};
}

static struct entry *entry_of(struct distinct *distinct, json_t *value, hashval_t hash) {
    struct entry wanted = {value, hash, .index = json_array_size(distinct->values)};
    void **slot = htab_find_slot(distinct->entries, &wanted, INSERT);
    if (!*slot) {
        *slot = xmemdup(&wanted, sizeof wanted, sizeof wanted);
        json_array_append(distinct->values, value);
    }
    return *slot;
}

static struct entry *frame_entry(struct frame_pool *pool, json_t *frame) {
    return entry_of(&pool->frames, frame, hash_frame(frame));
}

static struct entry *stack_entry(struct frame_pool *pool, json_t *frames) {
    return entry_of(&pool->stacks, frames, hash_stack(frames));
}

struct frame_pool *frame_pool_new(void) {
    struct frame_pool *pool = xmalloc(sizeof *pool);
    *pool = (struct frame_pool){distinct_new(), distinct_new()};
    return pool;
}

void frame_pool_free(struct frame_pool *pool) {
    htab_delete(pool->frames.entries);
    htab_delete(pool->stacks.entries);
    json_decref(pool->frames.values);
    json_decref(pool->stacks.values);
    free(pool);
}

void frame_pool_share(struct frame_pool *pool, json_t *thread) {
    json_t *frames = json_object_get(thread, "frames");
    if (!json_is_array(frames))
        return;
    for (size_t i = 0; i < json_array_size(frames); i++)
        json_array_set(frames, i, frame_entry(pool, json_array_get(frames, i))->value);
    json_object_set(thread, "frames", stack_entry(pool, frames)->value);
}

static bool is_small(struct frame_pool *pool, const json_t *threads) {
    size_t size = 0;
    for (size_t i = 0; i < json_array_size(threads) && size <= PLAIN_SIZE_MAX; i++) {
        const json_t *frames = json_object_get(json_array_get(threads, i), "frames");
        for (size_t j = 0; j < json_array_size(frames); j++) {
            struct entry *entry = frame_entry(pool, json_array_get(frames, j));
            if (!entry->size)
                entry->size = json_dumpb(entry->value, NULL, 0, STACKS_JSON_FLAGS);
            size += entry->size;
        }
    }
    return size <= PLAIN_SIZE_MAX;
}

static json_t *stack_table(struct frame_pool *pool) {
    json_t *table = json_array();
    size_t index;
    const json_t *frames;
    json_array_foreach (pool->stacks.values, index, frames) {
        json_t *indexes = json_array();
        for (size_t i = 0; i < json_array_size(frames); i++)
            json_array_append_new(indexes,
                                  json_count(frame_entry(pool, json_array_get(frames, i))->index));
        json_array_append_new(table, indexes);
    }
    return table;
}

json_t *stacks_encode(struct frame_pool *pool, json_t *threads) {
    if (json_array_size(threads) < 2 || is_small(pool, threads))
        return json_pack("{so}", "threads", threads);
    for (size_t i = 1; i < json_array_size(threads); i++) {
        json_t *thread = json_array_get(threads, i);
        size_t stack = stack_entry(pool, json_object_get(thread, "frames"))->index;
        json_object_set_new(thread, "stack", json_count(stack));
        json_object_del(thread, "frames");
    }
    return json_pack("{so so sO}", "threads", threads, "stacks", stack_table(pool), "frames",
                     pool->frames.values);
}

static json_t *element_at(const json_t *table, const json_t *index) {
    return json_is_integer(index) ? json_array_get(table, (size_t)json_integer_value(index)) : NULL;
}

/* Puts what each index of the two tables stands for in its place. False if one is out of range. */
static bool resolve_indexes(const json_t *file) {
    const json_t *stacks = json_object_get(file, "stacks");
    size_t index;
    json_t *each;
    json_array_foreach (stacks, index, each) {
        for (size_t i = 0; i < json_array_size(each); i++)
            if (json_array_set(
                    each, i, element_at(json_object_get(file, "frames"), json_array_get(each, i))))
                return false;
    }
    json_array_foreach (json_object_get(file, "threads"), index, each) {
        const json_t *stack = json_object_get(each, "stack");
        if (stack && json_object_set(each, "frames", element_at(stacks, stack)))
            return false;
        json_object_del(each, "stack");
    }
    return true;
}

static FILE *open_stream(int fd) {
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    if (fd >= 0 && !stream)
        xmalloc_failed(BUFSIZ);
    /* jansson reads a byte at a time. */
    if (stream)
        __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
}

static bool skip_opening(FILE *stream) {
    char opening[sizeof OPENING] = "";
    return fread(opening, 1, strlen(OPENING), stream) && strcmp(opening, OPENING) == 0;
}

static int next_token(FILE *stream) {
    int c;
    while ((c = getc(stream)) == ' ' || c == '\n' || c == '\t' || c == '\r')
        continue;
    return c;
}

/* A thread at a time, so that a file that spells out equal stacks takes the memory of one. */
static json_t *parse_after_opening(FILE *stream, json_error_t *error) {
    json_auto_t *threads = json_array();
    struct frame_pool *pool = frame_pool_new();
    int token = next_token(stream);
    if (token != ']') {
        ungetc(token, stream);
        token = ',';
    }
    for (; token == ','; token = next_token(stream)) {
        json_t *thread = json_loadf(stream, JSON_DISABLE_EOF_CHECK, error);
        if (!thread)
            break;
        frame_pool_share(pool, thread);
        json_array_append_new(threads, thread);
    }
    frame_pool_free(pool);
    if (token == ',')
        return NULL;
    copy_string(error->text, sizeof error->text, "it is cut short, or is not JSON");
    token = token == ']' ? next_token(stream) : EOF;
    /* The keys that follow are read as an object of their own. */
    json_t *file = token == '}'                                 ? json_object()
                   : token == ',' && ungetc('{', stream) != EOF ? json_loadf(stream, 0, error)
                                                                : NULL;
    json_object_set(file, "threads", threads);
    return file;
}

json_t *stacks_decode(int fd, char **problem) {
    auto_fclose FILE *stream = open_stream(fd);
    if (!stream) {
        *problem = concat(STACKS_FILE ": ", strerror(-fd), NULL);
        return NULL;
    }
    json_error_t error;
    bool is_as_written = skip_opening(stream);
    if (!is_as_written)
        rewind(stream);
    json_auto_t *file =
        is_as_written ? parse_after_opening(stream, &error) : json_loadf(stream, 0, &error);
    json_t *threads = json_object_get(file, "threads");
    const char *fault = !file                     ? error.text
                        : !json_is_array(threads) ? "it lacks its threads"
                        : !resolve_indexes(file)  ? "an index is outside its table"
                                                  : NULL;
    if (fault)
        *problem = concat(STACKS_FILE ": ", fault, NULL);
    return fault ? NULL : json_incref(threads);
}

json_t *stacks_decode_first_thread(int fd) {
    auto_fclose FILE *stream = open_stream(fd);
    return stream && skip_opening(stream) ? json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
}
