/*
 * A record is a head word, a ticks word, and arguments. Blocks are zeroed before use. The writer
 * stores the head, then the arguments, then the ticks, which commit it. If it dies
 *   - before the head, it leaves zero words, which the reader steps over;
 *   - before the ticks, the reader skips the size in the head and counts one incomplete record.
 * Either may be followed by whole records from a signal handler.
 */
#pragma once

#include <stdint.h>

#define RECORD_PREFIX_SIZE 16

/* A record of site 0 carries its own site_entry before the arguments. */
#define RECORD_OWN_SITE 0

/* An argument's slot holds a string's length in bytes and these flags; the bytes follow the slots.
 */
#define STRING_NULL 0x80000000U
#define STRING_CUT 0x40000000U
#define STRING_LENGTH_MASK 0x00ffffffU
#define STRING_LIMIT 4096
#define CUT_MARK "[...cut]"

static inline uint64_t record_head(uint32_t site_id, uint32_t size) {
    return (uint64_t)site_id << 32 | size;
}

static inline uint32_t record_size(uint64_t head) {
    return (uint32_t)head;
}

static inline uint32_t record_site_id(uint64_t head) {
    return (uint32_t)(head >> 32);
}
