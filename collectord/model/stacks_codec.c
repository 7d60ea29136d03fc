/* The lists of stacks.json, which a large file holds as tables of distinct frames and stacks. */
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"
#include "collectord/model/stack_pool.h"

/* Up to this size every thread's frames are spelt out, which is easiest for jq. */
#define PLAIN_SIZE_MAX ((size_t)8 << 20)
#define THREADS "threads"
#define FRAMES "frames"
#define STACKS "stacks"
#define STACK "stack"
#define OPENING "{\"" THREADS "\":["

static size_t index_of(const struct stack_frame *frame) {
    return ((const struct pooled_frame *)frame)->index;
}

static json_t *frame_table(const struct stack_pool *pool) {
    json_t *table = json_array();
    for (size_t i = 0; i < pool->frame_count; i++)
        json_array_append_new(table, record_encode(&stack_frame_record, &pool->frames[i]->frame));
    return table;
}

/* Each stack as elements of `frames`, or without that as indexes. */
static json_t *stack_table(const struct stack_pool *pool, const json_t *frames,
                           bool with_internal) {
    json_t *table = json_array();
    for (size_t i = 0; i < pool->stack_count; i++) {
        json_t *stack = json_array();
        for (size_t j = 0; j < pool->stacks[i]->count; j++) {
            const struct stack_frame *frame = pool->stacks[i]->frames[j];
            if (with_internal || !frame->internal)
                json_array_append_new(stack,
                                      frames ? json_incref(json_array_get(frames, index_of(frame)))
                                             : json_count(index_of(frame)));
        }
        json_array_append_new(table, stack);
    }
    return table;
}

/* The first `spelt_count` threads have their frames, and the others the index of their stack. */
static json_t *thread_list(const struct stacks *stacks, const json_t *frames, size_t spelt_count,
                           bool with_internal) {
    json_auto_t *spelt = stack_table(stacks->pool, frames, with_internal);
    json_t *threads = json_array();
    for (size_t i = 0; i < stacks->thread_count; i++) {
        json_t *thread = record_encode(&stack_thread_record, &stacks->threads[i]);
        if (i < spelt_count)
            json_object_set(thread, FRAMES, json_array_get(spelt, stacks->threads[i].stack));
        else
            json_object_set_new(thread, STACK, json_count(stacks->threads[i].stack));
        json_array_append_new(threads, thread);
    }
    return threads;
}

static bool is_small(const struct stacks *stacks, const json_t *frames) {
    auto_free size_t *sizes = xcalloc(json_array_size(frames), sizeof *sizes);
    size_t size = 0;
    for (size_t i = 0; i < stacks->thread_count && size <= PLAIN_SIZE_MAX; i++)
        for (size_t j = 0; j < stacks->threads[i].frame_count; j++) {
            size_t index = index_of(stacks->threads[i].frames[j]);
            if (!sizes[index])
                sizes[index] =
                    json_dumpb(json_array_get(frames, index), NULL, 0, STACKS_JSON_FLAGS);
            size += sizes[index];
        }
    return size <= PLAIN_SIZE_MAX;
}

json_t *stacks_to_json(const struct stacks *stacks) {
    json_auto_t *frames = frame_table(stacks->pool);
    if (stacks->thread_count < 2 || is_small(stacks, frames))
        return json_pack("{so}", THREADS, thread_list(stacks, frames, SIZE_MAX, true));
    return json_pack("{so so sO}", THREADS, thread_list(stacks, frames, 1, true), STACKS,
                     stack_table(stacks->pool, NULL, true), FRAMES, frames);
}

json_t *stacks_threads_to_json(const struct stacks *stacks, bool with_internal_frames) {
    json_auto_t *frames = frame_table(stacks->pool);
    return thread_list(stacks, frames, SIZE_MAX, with_internal_frames);
}

/* The caller frees the list. */
static const struct stack_frame **decode_frames(struct stack_pool *pool, const json_t *list) {
    const struct stack_frame **frames = xcalloc(json_array_size(list), sizeof(void *));
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct stack_frame frame;
        record_decode(&stack_frame_record, json_array_get(list, i), &frame);
        frames[i] = stack_pool_frame(pool, &frame);
        record_done(&stack_frame_record, &frame);
    }
    return frames;
}

/* A thread's `stack` stays in what it has stored, until resolve_indexes(). */
static void decode_thread(struct stacks *stacks, json_t *json) {
    struct stack_thread *thread = array_push(stacks->threads, stacks->thread_count);
    record_decode(&stack_thread_record, json, thread);
    const json_t *frames = json_object_get(json, FRAMES);
    if (frames || !json_object_get(json, STACK))
        stack_thread_set_stack(thread,
                               stack_pool_stack(stacks->pool, decode_frames(stacks->pool, frames),
                                                json_array_size(frames)));
    json_object_del(json, FRAMES);
}

static bool is_index(const json_t *index, const json_t *table) {
    return json_is_integer(index) && (size_t)json_integer_value(index) < json_array_size(table);
}

/* False if an index is outside its table. */
static bool resolve_indexes(struct stacks *stacks, const json_t *file) {
    const json_t *frame_list = json_object_get(file, FRAMES);
    const json_t *stack_list = json_object_get(file, STACKS);
    auto_free const struct stack_frame **frames = decode_frames(stacks->pool, frame_list);
    auto_free const struct pooled_stack **resolved =
        xcalloc(json_array_size(stack_list), sizeof(void *));
    for (size_t i = 0; i < json_array_size(stack_list); i++) {
        const json_t *indexes = json_array_get(stack_list, i);
        const struct stack_frame **stack = xcalloc(json_array_size(indexes), sizeof(void *));
        size_t count = 0;
        for (; is_index(json_array_get(indexes, count), frame_list); count++)
            stack[count] = frames[json_integer_value(json_array_get(indexes, count))];
        resolved[i] = stack_pool_stack(stacks->pool, stack, count);
        if (count < json_array_size(indexes))
            return false;
    }
    for (size_t i = 0; i < stacks->thread_count; i++) {
        const json_t *index = json_object_get(stacks->threads[i].stored, STACK);
        if (index && !is_index(index, stack_list))
            return false;
        if (index)
            stack_thread_set_stack(&stacks->threads[i], resolved[json_integer_value(index)]);
        json_object_del(stacks->threads[i].stored, STACK);
    }
    return true;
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

/* A thread at a time, so that a file that spells out equal stacks takes the memory of one. Returns
 * the rest of the file. */
static json_t *parse_after_opening(struct stacks *stacks, FILE *stream, json_error_t *error) {
    int token = next_token(stream);
    if (token != ']') {
        ungetc(token, stream);
        token = ',';
    }
    for (; token == ','; token = next_token(stream)) {
        json_auto_t *thread = json_loadf(stream, JSON_DISABLE_EOF_CHECK, error);
        if (!thread)
            return NULL;
        decode_thread(stacks, thread);
    }
    copy_string(error->text, sizeof error->text, "it is cut short, or is not JSON");
    token = token == ']' ? next_token(stream) : EOF;
    /* The keys that follow are read as an object of their own. */
    return token == '}'                                 ? json_object()
           : token == ',' && ungetc('{', stream) != EOF ? json_loadf(stream, 0, error)
                                                        : NULL;
}

struct stacks *stacks_parse(FILE *stream, char **problem) {
    struct stacks *stacks = stacks_new();
    json_error_t error;
    bool is_as_written = skip_opening(stream);
    if (!is_as_written)
        rewind(stream);
    json_auto_t *file =
        is_as_written ? parse_after_opening(stacks, stream, &error) : json_loadf(stream, 0, &error);
    const json_t *threads = is_as_written ? NULL : json_object_get(file, THREADS);
    for (size_t i = 0; i < json_array_size(threads); i++)
        decode_thread(stacks, json_array_get(threads, i));
    const char *fault = !file                                       ? error.text
                        : !is_as_written && !json_is_array(threads) ? "it lacks its threads"
                        : !resolve_indexes(stacks, file) ? "an index is outside its table"
                                                         : NULL;
    if (!fault)
        return stacks;
    *problem = concat(STACKS_FILE ": ", fault, NULL);
    stacks_free(stacks);
    return NULL;
}

struct stacks *stacks_parse_first_thread(FILE *stream) {
    json_auto_t *thread =
        skip_opening(stream) ? json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    struct stacks *stacks = thread ? stacks_new() : NULL;
    if (stacks)
        decode_thread(stacks, thread);
    return stacks;
}
