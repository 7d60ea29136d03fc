#include "shm/python/python_stack.h"

#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/python/python_lines.h"

#define DEPTH_MAX 50000

/* Little-endian, as both machines are. 0 if it cannot be read. */
static uint64_t field(const struct python_reader *reader, uint64_t object, int32_t offset,
                      size_t size) {
    uint64_t value = 0;
    return object && reader->read(reader->context, object + offset, &value, size) ? value : 0;
}

static uint64_t word(const struct python_reader *reader, uint64_t object, int32_t offset) {
    return field(reader, object, offset, sizeof(uint64_t));
}

bool python_next_thread(const struct python_reader *reader, struct python_thread *thread) {
    const struct python_layout *layout = reader->layout;
    thread->state = thread->state ? word(reader, thread->state, layout->thread_next)
                                  : word(reader, layout->first_thread_address, 0);
    thread->thread_pointer =
        word(reader, thread->state, layout->thread_pthread) - layout->pthread_offset;
    thread->frame = word(reader, thread->state, layout->thread_frame);
    if (layout->holder_frame >= 0)
        thread->frame = word(reader, thread->frame, layout->holder_frame);
    return thread->state;
}

static void append_utf8(struct text *text, uint32_t point) {
    /* Python keeps a file name's undecodable bytes as these surrogates. */
    bool is_raw = point < 0x80 || (point >= 0xdc80 && point <= 0xdcff);
    size_t length = is_raw ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    char bytes[4];
    for (size_t i = length; i-- > 1; point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(is_raw ? point : 0xff00 >> length | point);
    text_append_bytes(text, bytes, length);
}

static void read_str(const struct python_reader *reader, uint64_t str, char *out, size_t size) {
    const struct python_layout *layout = reader->layout;
    struct text text = text_over(out, size);
    uint64_t bits = field(reader, str, layout->str_form, 1) & layout->str_form_mask;
    const uint8_t *found = memchr(layout->str_forms, (int)bits, PYTHON_STR_FORMS);
    if (!found)
        return;
    size_t form = (size_t)(found - layout->str_forms);
    size_t width = form == PYTHON_UCS4 ? 4 : form == PYTHON_UCS2 ? 2 : 1;
    size_t total = min_size(word(reader, str, layout->str_length), size) * width;
    uint8_t units[128];
    for (size_t at = 0; at < total; at += width) {
        if (at % sizeof units == 0 &&
            !reader->read(reader->context, str + layout->str_data[form] + at, units,
                          min_size(total - at, sizeof units)))
            return;
        uint32_t point = 0;
        memcpy(&point, units + at % sizeof units, width);
        append_utf8(&text, point);
    }
}

static uint32_t line_of(const struct python_reader *reader, uint64_t frame, uint64_t code) {
    const struct python_layout *layout = reader->layout;
    uint64_t instruction = word(reader, frame, layout->frame_instruction);
    int64_t offset = layout->code_instructions >= 0
                         ? (int64_t)(instruction - code - layout->code_instructions)
                         : (int64_t)(int32_t)instruction * (layout->minor >= 10 ? 2 : 1);
    /* Without the GIL, a thread may run its own copy of the instructions. */
    if (offset < -2)
        return 0;
    uint64_t table = word(reader, code, layout->code_lines);
    struct python_lines lines = {
        .read = reader->read,
        .context = reader->context,
        .address = table + layout->bytes_data,
        .size = word(reader, table, layout->bytes_size),
        .minor = layout->minor,
        .first_line = (int32_t)field(reader, code, layout->code_first_line, sizeof(int32_t))};
    return python_line_at(&lines, offset);
}

static uint64_t code_of(const struct python_reader *reader, uint64_t frame) {
    return word(reader, frame, reader->layout->frame_code) & ~PYTHON_TAG_MASK;
}

/* The interpreter has frames of its own, with no code, or with a name in place of a file. */
static bool is_programs(const struct python_reader *reader, uint64_t code) {
    const struct python_layout *layout = reader->layout;
    return code != layout->shim_address &&
           word(reader, code, layout->object_type) == layout->code_type_address &&
           word(reader, code, layout->code_file) != word(reader, code, layout->code_name);
}

void python_place_of(const struct python_reader *reader, uint64_t frame,
                     struct python_place *place) {
    const struct python_layout *layout = reader->layout;
    uint64_t code = code_of(reader, frame);
    read_str(reader, word(reader, code, layout->code_file), place->file, sizeof place->file);
    read_str(reader, word(reader, code, layout->code_name), place->function,
             sizeof place->function);
    place->line = line_of(reader, frame, code);
}

static void add_frame(const struct python_reader *reader, uint64_t frame,
                      struct python_frames *frames) {
    struct python_place place;
    python_place_of(reader, frame, &place);
    python_frames_add(
        frames, PYTHON_RUNNING,
        &(struct site){.file = place.file, .function = place.function, .line = place.line});
}

static bool is_called_by_c(const struct python_reader *reader, uint64_t frame, uint64_t code) {
    const struct python_layout *layout = reader->layout;
    if (layout->shim_address)
        return code == layout->shim_address;
    return layout->frame_called_by_c < 0 || field(reader, frame, layout->frame_called_by_c, 1);
}

size_t python_stack_write(const struct python_reader *reader, uint64_t frame, char *out) {
    const struct python_layout *layout = reader->layout;
    struct python_frames frames = {.out = out};
    size_t depth = 0;
    for (uint64_t each = frame; each && depth < DEPTH_MAX; depth++) {
        frames.left += !layout->shim_address || code_of(reader, each) != layout->shim_address;
        each = word(reader, each, layout->frame_previous);
    }
    for (; depth-- > 0; frame = word(reader, frame, layout->frame_previous)) {
        uint64_t code = code_of(reader, frame);
        if (code != layout->shim_address && python_frames_want_next(&frames) &&
            is_programs(reader, code))
            add_frame(reader, frame, &frames);
        if (is_called_by_c(reader, frame, code))
            python_frames_add(&frames, PYTHON_CALLED_BY_C, &(struct site){0});
    }
    return frames.size;
}

uint64_t python_older_link(const struct python_reader *reader, uint64_t link) {
    uint64_t older = word(reader, link, sizeof link) & ~PYTHON_TAG_MASK;
    return (word(reader, older, 0) & ~PYTHON_TAG_MASK) == link ? older : 0;
}

uint64_t python_suspended_frame(const struct python_reader *reader, uint64_t object) {
    const struct python_layout *layout = reader->layout;
    uint64_t type = word(reader, object, layout->object_type);
    if (type != layout->coroutine_type_addresses[0] && type != layout->coroutine_type_addresses[1])
        return 0;
    if (layout->minor >= 11)
        return field(reader, object, layout->coroutine_state, 1) == layout->suspended_state
                   ? object + layout->coroutine_frame
                   : 0;
    /* It has started, and has no caller. */
    uint64_t frame = word(reader, object, layout->coroutine_frame);
    return (int32_t)word(reader, frame, layout->frame_instruction) >= 0 &&
                   !word(reader, frame, layout->frame_previous)
               ? frame
               : 0;
}
