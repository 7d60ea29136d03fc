/* The fields of afterlog_thread_v1.cursor. */
#pragma once

#include "libclient/include/afterlog.h"

#define CURSOR_RECORDS_MASK \
    ((1U << (AFTERLOG_CURSOR_ROOM_SHIFT_ - AFTERLOG_CURSOR_RECORDS_SHIFT_)) - 1)

static inline uint64_t cursor_new(uint64_t offset, uint64_t room) {
    return room << AFTERLOG_CURSOR_ROOM_SHIFT_ | offset;
}

/* Negative once the inline path has asked for more than there was. */
static inline int64_t cursor_room(uint64_t cursor) {
    return (int64_t)cursor >> AFTERLOG_CURSOR_ROOM_SHIFT_;
}

/* In the current block. The inline call that did not fit has counted itself too. */
static inline uint64_t cursor_records(uint64_t cursor) {
    return (cursor >> AFTERLOG_CURSOR_RECORDS_SHIFT_ & CURSOR_RECORDS_MASK) -
           (cursor_room(cursor) < 0);
}

static inline uint64_t cursor_after(uint64_t cursor, uint64_t size) {
    return cursor + size + (UINT64_C(1) << AFTERLOG_CURSOR_RECORDS_SHIFT_) -
           (size << AFTERLOG_CURSOR_ROOM_SHIFT_);
}
