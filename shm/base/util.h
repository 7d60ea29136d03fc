#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#ifndef ARRAY_SIZE /* libiberty has one too */
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define CACHE_LINE_SIZE 64

/* For qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define load_relaxed(pointer) __atomic_load_n(pointer, __ATOMIC_RELAXED)
#define load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define store_relaxed(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELAXED)
#define store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define add_relaxed(pointer, value) __atomic_add_fetch(pointer, value, __ATOMIC_RELAXED)
#define fence_acquire() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define fence_release() __atomic_thread_fence(__ATOMIC_RELEASE)

/* Acquires and releases. True if *pointer held `from`. */
#define swap_if(pointer, from, to)                                                \
    __extension__({                                                               \
        __typeof__(*(pointer)) expected_ = (from);                                \
        __atomic_compare_exchange_n(pointer, &expected_, to, 0, __ATOMIC_ACQ_REL, \
                                    __ATOMIC_ACQUIRE);                            \
    })

static inline size_t round_up(size_t value, size_t step) {
    return (value + step - 1) / step * step;
}

static inline size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Always ends `to` with NUL, and reads at most size - 1 bytes, so `from` need not have one. */
static inline void copy_string(char *to, size_t size, const char *from) {
    size_t length = from ? strnlen(from, size - 1) : 0;
    if (length)
        memcpy(to, from, length);
    to[length] = '\0';
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static inline const char *path_base(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* An index of `bits` bits. Handles are aligned addresses, so their low bits alone would not do. */
static inline size_t hash_word(uint64_t value, unsigned bits) {
    return value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* FNV-1a. Segment names depend on it, so it never changes. */
static inline uint64_t hash_bytes(const char *bytes, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static inline uint64_t hash_string(const char *text) {
    return hash_bytes(text, strlen(text));
}
