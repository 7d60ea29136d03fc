#include "collectord/model/stacks.h"

#include "collectord/base/memory.h"
#include "collectord/model/stack_pool.h"

#define HASHED_TEXT_MAX 64

/* A C++ name may have kilobytes, and the address nearly always tells frames apart. */
static hashval_t hash_frame(const void *entry) {
    const struct stack_frame *frame = entry;
    const char *texts[] = {frame->function ?: "", frame->file ?: ""};
    hashval_t hash = (hashval_t)frame->line + (hashval_t)hash_word(frame->address.value, 32);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        size_t length = strlen(texts[i]);
        size_t tail = min_size(length, HASHED_TEXT_MAX);
        hash = iterative_hash(texts[i] + length - tail, tail, hash + (hashval_t)length);
    }
    return hash;
}

static int frames_are_equal(const void *a, const void *b) {
    return record_equal(&stack_frame_record, a, b);
}

static void free_frame(void *frame) {
    record_free(&stack_frame_record, frame);
}

/* Its frames are shared already, so their addresses in memory stand for them. */
static hashval_t hash_stack(const void *entry) {
    const struct pooled_stack *stack = entry;
    return iterative_hash(stack->frames, stack->count * sizeof(void *), 0);
}

static int stacks_are_equal(const void *left, const void *right) {
    const struct pooled_stack *a = left;
    const struct pooled_stack *b = right;
    return a->count == b->count && memcmp(a->frames, b->frames, a->count * sizeof(void *)) == 0;
}

static void free_stack(void *stack) {
    free(((struct pooled_stack *)stack)->frames);
    free(stack);
}

struct stacks *stacks_new(void) {
    struct stacks *stacks = xcalloc(1, sizeof *stacks);
    stacks->pool = xmalloc(sizeof *stacks->pool);
    *stacks->pool = (struct stack_pool){
        .frame_set = htab_create_alloc(64, hash_frame, frames_are_equal, free_frame, xcalloc, free),
        .stack_set = htab_create_alloc(8, hash_stack, stacks_are_equal, free_stack, xcalloc, free)};
    return stacks;
}

void stacks_free(struct stacks *stacks) {
    if (!stacks)
        return;
    for (size_t i = 0; i < stacks->thread_count; i++)
        record_done(&stack_thread_record, &stacks->threads[i]);
    free(stacks->threads);
    htab_delete(stacks->pool->frame_set);
    htab_delete(stacks->pool->stack_set);
    free(stacks->pool->frames);
    free(stacks->pool->stacks);
    free(stacks->pool);
    free(stacks);
}

const struct stack_frame *stack_pool_frame(struct stack_pool *pool,
                                           const struct stack_frame *frame) {
    void **slot = htab_find_slot(pool->frame_set, frame, INSERT);
    if (!*slot) {
        struct pooled_frame *copy = xrealloc(record_copy(&stack_frame_record, frame), sizeof *copy);
        copy->index = pool->frame_count;
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
        *slot = *array_push(pool->frames, pool->frame_count) = copy;
    }
    return *slot;
}

const struct pooled_stack *stack_pool_stack(struct stack_pool *pool,
                                            const struct stack_frame **frames, size_t count) {
    struct pooled_stack wanted = {frames, count, pool->stack_count};
    void **slot = htab_find_slot(pool->stack_set, &wanted, INSERT);
    if (*slot)
        free(frames);
    else
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
        *slot = *array_push(pool->stacks, pool->stack_count) =
            xmemdup(&wanted, sizeof wanted, sizeof wanted);
    return *slot;
}

void stack_thread_set_stack(struct stack_thread *thread, const struct pooled_stack *stack) {
    thread->frames = stack->frames;
    thread->frame_count = stack->count;
    thread->stack = stack->index;
}

void stacks_add_thread(struct stacks *stacks, const struct stack_thread *thread,
                       const struct stack_frame *frames, size_t frame_count) {
    const struct stack_frame **shared = xcalloc(frame_count, sizeof(void *));
    for (size_t i = 0; i < frame_count; i++)
        shared[i] = stack_pool_frame(stacks->pool, &frames[i]);
    auto_free struct stack_thread *copy = record_copy(&stack_thread_record, thread);
    stack_thread_set_stack(copy, stack_pool_stack(stacks->pool, shared, frame_count));
    *array_push(stacks->threads, stacks->thread_count) = *copy;
}
