/* The collector reads a client's Python frames by a layout that the client gives it. */
#include "collectord/base/memory.h"
#include "collectord/symbols/python_merge.h"
#include "shm/python/python_stack.h"
#include "tests/support/check.h"

#define MEMORY_SIZE 512
#define READS_MAX 3000

struct memory {
    uint8_t bytes[MEMORY_SIZE];
    size_t reads;
};

static bool read_memory(void *context, uint64_t address, void *out, size_t size) {
    struct memory *memory = context;
    return memory->reads++ < READS_MAX && size <= MEMORY_SIZE && address <= MEMORY_SIZE - size &&
           memcpy(out, memory->bytes + address, size);
}

/* Mostly small multiples of 8, so that pointers lead somewhere and lists are loops. */
static uint64_t plausible(uint64_t *seed, size_t bound) {
    return random_below(seed, 16) ? random_below(seed, bound / 8) * 8 : next_random(seed);
}

TEST(a_damaged_interpreter_gives_well_formed_frames) {
    auto_free char *frames = xmalloc(PYTHON_FRAMES_SIZE_MAX);
    uint64_t seed = 1;
    size_t total = 0;
    for (int round = 0; round < 3000; round++) {
        struct memory memory = {0};
        for (size_t at = 0; at < MEMORY_SIZE; at += 8)
            memcpy(memory.bytes + at, &(uint64_t){plausible(&seed, MEMORY_SIZE / 2)}, 8);
        struct python_layout layout;
        for (size_t at = 0; at < sizeof layout; at += 4)
            memcpy((char *)&layout + at, &(uint32_t){(uint32_t)plausible(&seed, 64)}, 4);
        layout.minor = 8 + round % 8;
        layout.code_type_address = plausible(&seed, MEMORY_SIZE / 2);
        layout.shim_address = round % 2 ? plausible(&seed, MEMORY_SIZE / 2) : 0;
        struct python_reader reader = {&layout, read_memory, &memory};
        size_t size = python_stack_write(&reader, plausible(&seed, MEMORY_SIZE), frames);
        assert_in_range(size, 0, PYTHON_FRAMES_SIZE_MAX);
        uint32_t kind;
        struct site place;
        for (size_t at = 0, step; at < size; at += step) {
            assert_true((step = site_entry_read(frames + at, size - at, &kind, &place)));
            total += kind == PYTHON_RUNNING;
        }
    }
    assert_true(total > 20);
}

/* `python` has a letter for each frame, and "|" after each that C called. */
static void assert_merges(const char *const *native, const char *python, const char *expected) {
    auto_free char *bytes = xmalloc(PYTHON_FRAMES_SIZE_MAX);
    struct python_frames entries = {.out = bytes};
    for (; *python; python++)
        python_frames_add(&entries, *python == '|' ? PYTHON_CALLED_BY_C : PYTHON_RUNNING,
                          &(struct site){.function = (char[]){*python, '\0'}});
    auto_frame_list struct frame_list list = {0};
    for (; *native; native++) {
        struct stack_frame *frame = frame_list_insert(&list, list.count);
        frame->function = stored_text(*native);
        frame->module = stored_text(**native == '_' ? "/bin/python3" : "/ext.so");
    }
    python_merge_frames(
        &list, &(struct thread_copy){.python_frames = bytes, .python_frames_size = entries.size});
    char order[32] = "";
    for (size_t i = 0; i < list.count; i++)
        order[i] = *list.frames[i].function;
    assert_string_equal(order, expected);
}

#define LOOP "_PyEval_EvalFrameDefault"

TEST(no_python_frame_is_lost_when_native_ones_are) {
    assert_merges((const char *[]){"X", LOOP, "Y", LOOP, NULL}, "ab|c|", "Xab_Yc_");
    assert_merges((const char *[]){"X", LOOP, "Y", NULL}, "ab|c|", "Xab_cY");
    assert_merges((const char *[]){"X", "_", "Y", NULL}, "ab|c|", "Xabc_Y");
    assert_merges((const char *[]){"X", NULL}, "ab|c|", "Xabc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_interpreter_gives_well_formed_frames),
        cmocka_unit_test(no_python_frame_is_lost_when_native_ones_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
