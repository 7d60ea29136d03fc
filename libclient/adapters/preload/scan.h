/* For text as short as a line, where a call into libc would cost more than the work. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef unsigned char scan_block __attribute__((vector_size(16)));
typedef uint64_t scan_halves __attribute__((vector_size(16)));

/* The first byte below a space, or `end`. */
static inline const char *find_control(const char *at, const char *end) {
    if (end - at < (ptrdiff_t)sizeof(scan_block)) {
        while (at < end && (unsigned char)*at >= ' ')
            at++;
        return at;
    }
    /* The last block overlaps the one before. */
    for (const char *last = end - sizeof(scan_block);; at += sizeof(scan_block)) {
        at = at < last ? at : last;
        scan_block bytes;
        memcpy(&bytes, at, sizeof bytes);
        scan_halves found = (scan_halves)(bytes < ' ');
        if (found[0] | found[1])
            return at + (found[0] ? __builtin_ctzll(le64toh(found[0]))
                                  : 64 + __builtin_ctzll(le64toh(found[1]))) /
                            8;
        if (at == last)
            return end;
    }
}

static inline void copy_text(char *to, const char *from, size_t size) {
    if (size >= 8 && size <= 16) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size > 16 && size <= 32) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size > 32 && size <= 64) {
        memcpy(to, from, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else if (size > 64 && size <= 128) {
        memcpy(to, from, 64);
        memcpy(to + size - 64, from + size - 64, 64);
    } else if (size >= 4 && size < 8) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        memcpy(to, from, size);
    }
}
