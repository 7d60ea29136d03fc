#include "shm/python/python_lines.h"

#include "shm/base/util.h"

#define TABLE_SIZE_MAX ((uint64_t)4 << 20)
#define NO_LINE_DELTA (-128)

enum {
    FORM_ONE_LINE = 10,
    FORM_NO_COLUMNS = 13,
    FORM_LONG,
    FORM_NO_LINE
};

struct cursor {
    const struct python_lines *lines;
    uint64_t at;
    uint8_t bytes[256];
};

/* -1 at the end. */
static int next_byte(struct cursor *cursor) {
    const struct python_lines *lines = cursor->lines;
    size_t index = cursor->at % sizeof cursor->bytes;
    if (cursor->at >= min_size(lines->size, TABLE_SIZE_MAX) ||
        (index == 0 && !lines->read(lines->context, lines->address + cursor->at, cursor->bytes,
                                    min_size(lines->size - cursor->at, sizeof cursor->bytes))))
        return -1;
    cursor->at++;
    return cursor->bytes[index];
}

/* Six bits a byte, lowest first, and the sign in the lowest bit. */
static int64_t next_signed(struct cursor *cursor) {
    int64_t value = 0;
    for (int shift = 0, byte = 0x40; shift <= 30 && byte >= 0x40; shift += 6) {
        byte = next_byte(cursor);
        value |= (int64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has its top bit set, and holds its form and its length. */
static int64_t line_in_locations(struct cursor *cursor, int64_t line, int64_t offset) {
    for (int byte; (byte = next_byte(cursor)) >= 0;) {
        if (byte < 0x80)
            continue;
        int form = byte >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += next_signed(cursor);
        else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
            line += form - FORM_ONE_LINE;
        offset -= 2 * ((byte & 7) + 1);
        if (offset < 0)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

/* 3.10: pairs of a length, and the step to the line of that range. */
static int64_t line_in_ranges(struct cursor *cursor, int64_t line, int64_t offset) {
    for (int length; (length = next_byte(cursor)) >= 0;) {
        int8_t step = (int8_t)next_byte(cursor);
        line += step == NO_LINE_DELTA ? 0 : step;
        offset -= length;
        if (offset < 0)
            return step == NO_LINE_DELTA ? 0 : line;
    }
    return 0;
}

/* Before 3.10: pairs of a length, and the step to the line after that range. */
static int64_t line_in_steps(struct cursor *cursor, int64_t line, int64_t offset) {
    for (int length; (length = next_byte(cursor)) >= 0 && (offset -= length) >= 0;)
        line += (int8_t)next_byte(cursor);
    return line;
}

uint32_t python_line_at(const struct python_lines *lines, int64_t offset) {
    struct cursor cursor = {.lines = lines};
    int64_t line = lines->first_line;
    if (offset >= 0)
        line = lines->minor >= 11   ? line_in_locations(&cursor, line, offset)
               : lines->minor == 10 ? line_in_ranges(&cursor, line, offset)
                                    : line_in_steps(&cursor, line, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
