/* The hot path: reserve, store, commit. Part of afterlog.h. */
#ifndef AFTERLOG_STORE_H
#define AFTERLOG_STORE_H

#define AFTERLOG_LIKELY_(condition) (__builtin_expect(condition, 1) != 0)

/*
 * Skylake and Cascade Lake decode a jump anew each time if it touches a 32-byte boundary, which
 * adds a tenth of the floor. So each test on the hot path is padded clear of one, by up to `size`
 * bytes.
 */
#if defined(__x86_64__) && (!defined(__clang__) || __clang_major__ >= 11)
#if defined(__clang__)
#define AFTERLOG_COLD_
#else
#define AFTERLOG_COLD_ __attribute__((__cold__))
#endif
#define AFTERLOG_USUALLY_(condition, size, test_and_jump, ...)           \
    __asm__ goto(".p2align 5,," #size "\n\t" test_and_jump " %l[rarely]" \
                 :                                                       \
                 : __VA_ARGS__                                           \
                 : "cc"                                                  \
                 : rarely);                                              \
    return 1;                                                            \
    rarely:                                                              \
    AFTERLOG_COLD_;                                                      \
    return 0
#else
#define AFTERLOG_USUALLY_(condition, ...) return AFTERLOG_LIKELY_(condition)
#endif

AFTERLOG_INLINE_ int afterlog_nonzero_(uint64_t a) {
    AFTERLOG_USUALLY_(a != 0, 9, "test %0, %0\n\tjz", "r"(a));
}

AFTERLOG_INLINE_ int afterlog_equal_(uint64_t a, uint64_t b) {
    AFTERLOG_USUALLY_(a == b, 13, "cmp {%1, %0|%0, %1}\n\tjne", "r"(a), "er"(b));
}

AFTERLOG_INLINE_ int afterlog_at_most_(uint64_t a, uint64_t b) {
    AFTERLOG_USUALLY_(a <= b, 13, "cmp {%1, %0|%0, %1}\n\tja", "r"(a), "er"(b));
}

/* The compiler folds these structures away: every `kind` is a constant. */
struct afterlog_value_ {
    unsigned kind;
    uint64_t bits; /* for a string, its length */
    double real;
    const char *text;
};

struct afterlog_record_ {
    uint64_t signature;
    uint64_t slots_size;
    uint64_t strings_size;
    char *start;
    char *slot;
    char *string;
};

AFTERLOG_INLINE_ struct afterlog_value_ afterlog_value_of_(unsigned kind, uint64_t bits,
                                                           double real, const void *text) {
    struct afterlog_value_ value = {kind, bits, real, AFTERLOG_CAST_(const char *, text)};
    return value;
}

AFTERLOG_INLINE_ unsigned afterlog_slot_size_(unsigned kind) {
    return kind == AFTERLOG_KIND_LONG_ || kind == AFTERLOG_KIND_DOUBLE_ ? 8 : 4;
}

AFTERLOG_INLINE_ void afterlog_declare_(struct afterlog_record_ *record,
                                        const struct afterlog_value_ *value) {
    record->signature = record->signature << AFTERLOG_KIND_BITS_ | value->kind;
    record->slots_size += afterlog_slot_size_(value->kind);
}

/* The acquire pairs with the release in sites_register(), and covers `head`. */
AFTERLOG_INLINE_ int afterlog_accepts_(const struct afterlog_site_v1 *site, uint64_t gate,
                                       const struct afterlog_record_ *record) {
    return afterlog_equal_(__atomic_load_n(&site->signature, __ATOMIC_ACQUIRE) & gate &
                               *afterlog_unforked_v1,
                           record->signature);
}

#if defined(__x86_64__) && defined(__SSE2__)
typedef char afterlog_bytes_ __attribute__((__vector_size__(16), __aligned__(1), __may_alias__));

/* Bit n is set if text[n] is NUL. */
AFTERLOG_INLINE_ uint64_t afterlog_nul_mask_(const char *text) {
    afterlog_bytes_ zeros = {0};
    afterlog_bytes_ bytes =
        *AFTERLOG_CAST_(const afterlog_bytes_ *, AFTERLOG_CAST_(const void *, text));
    return AFTERLOG_CAST_(unsigned, __builtin_ia32_pmovmskb128(bytes == zeros));
}

/* For up to 47 characters, without a call. Like strlen(), it may read on within the page. */
AFTERLOG_INLINE_ int afterlog_measure_short_(struct afterlog_value_ *value) {
    const char *text = value->text;
    uint64_t mask;
    /* The - 1 turns NULL away too. */
    if (!afterlog_at_most_((AFTERLOG_ADDRESS_(text) - 1) % 4096, 4096 - 48 - 1))
        return 0;
    mask = afterlog_nul_mask_(text) | afterlog_nul_mask_(text + 16) << 16 |
           afterlog_nul_mask_(text + 32) << 32;
    if (!afterlog_nonzero_(mask))
        return 0;
    value->bits = AFTERLOG_CAST_(unsigned, __builtin_ctzll(mask));
    return 1;
}
#else
#define afterlog_measure_short_(value) 0
#endif

/* False for a string that the library must store: NULL, or long. */
AFTERLOG_INLINE_ int afterlog_measure_(struct afterlog_record_ *record,
                                       struct afterlog_value_ *value) {
    if (value->kind != AFTERLOG_KIND_STRING_)
        return 1;
    /* Hides the object's size, or gcc warns about reads that it takes to be out of bounds. */
    __asm__("" : "+r"(value->text));
    if (!afterlog_measure_short_(value)) {
        if (!value->text || (value->bits = __builtin_strlen(value->text)) > AFTERLOG_INLINE_STRING_)
            return 0;
    }
    record->strings_size += value->bits;
    return 1;
}

AFTERLOG_INLINE_ uint64_t *afterlog_words_(char *record) {
    return AFTERLOG_CAST_(uint64_t *, AFTERLOG_CAST_(void *, record));
}

/* False if the block is full, or the thread has none yet. */
AFTERLOG_INLINE_ int afterlog_reserve_(const struct afterlog_site_v1 *site,
                                       struct afterlog_record_ *record) {
    uint64_t size = (16 + record->slots_size + record->strings_size + 7) & ~UINT64_C(7);
    uint64_t step = size + (UINT64_C(1) << AFTERLOG_CURSOR_RECORDS_SHIFT_) -
                    (size << AFTERLOG_CURSOR_ROOM_SHIFT_);
    uint64_t cursor = step;
    int full;
    /* Only a signal handler of this thread competes, so one unlocked instruction is enough. */
#if defined(__x86_64__)
    __asm__ __volatile__(".p2align 5,,12\n\txadd{q %0, %1| %1, %0}"
                         : "+r"(cursor), "+m"(afterlog_thread_v1.cursor), "=@ccs"(full)
                         :
                         : "memory");
#else
    cursor = __atomic_fetch_add(&afterlog_thread_v1.cursor, step, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    full = (cursor + step) >> 63 != 0;
#endif
    if (!AFTERLOG_LIKELY_(!full))
        return 0;
    record->start = afterlog_thread_v1.base + AFTERLOG_CAST_(uint32_t, cursor);
    record->slot = record->start + 16;
    record->string = record->slot + record->slots_size;
    __atomic_store_n(afterlog_words_(record->start), site->head | size, __ATOMIC_RELAXED);
    /* Pairs with the acquire in skip_gap(): whoever sees an argument sees the head. */
#if defined(__aarch64__)
    __asm__ __volatile__("dmb ishst" : : : "memory");
#else
    __atomic_signal_fence(__ATOMIC_RELEASE);
#endif
    return 1;
}

AFTERLOG_INLINE_ void afterlog_copy_(char *to, const char *from, uint64_t size) {
    if (afterlog_at_most_(size - 16, 16)) {
        __builtin_memcpy(to, from, 16);
        __builtin_memcpy(to + size - 16, from + size - 16, 16);
    } else {
        __builtin_memcpy(to, from, size);
    }
}

AFTERLOG_INLINE_ void afterlog_store_(struct afterlog_record_ *record,
                                      const struct afterlog_value_ *value) {
    uint32_t narrow = AFTERLOG_CAST_(uint32_t, value->bits);
    uint64_t wide = value->bits;
    double real = value->real;
    if (value->kind == AFTERLOG_KIND_DOUBLE_)
        __builtin_memcpy(record->slot, &real, 8);
    else if (value->kind == AFTERLOG_KIND_LONG_)
        __builtin_memcpy(record->slot, &wide, 8);
    else
        __builtin_memcpy(record->slot, &narrow, 4);
    record->slot += afterlog_slot_size_(value->kind);
    if (value->kind == AFTERLOG_KIND_STRING_) {
        afterlog_copy_(record->string, value->text, value->bits);
        record->string += value->bits;
    }
}

AFTERLOG_INLINE_ uint64_t afterlog_counter_(void) {
    uint64_t ticks;
#if defined(__x86_64__)
    ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
#else
#error "afterlog supports x86-64 and aarch64"
#endif
    return ticks;
}

#ifdef AFTERLOG_COARSE_CLOCK
#define AFTERLOG_MONOTONIC_COARSE_ 6

AFTERLOG_INLINE_ uint64_t afterlog_ticks_(void) {
    int64_t now[2];
    int64_t stamp;
    __atomic_load_n(&afterlog_clock_v1, __ATOMIC_RELAXED)(AFTERLOG_MONOTONIC_COARSE_, now);
    stamp = now[0] << 30 | now[1];
    if (!AFTERLOG_LIKELY_(stamp == afterlog_coarse_v1.stamp)) {
        afterlog_coarse_v1.ticks = afterlog_counter_();
        /* A signal handler that finds the stamp must find its ticks. */
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        afterlog_coarse_v1.stamp = stamp;
    }
    return afterlog_coarse_v1.ticks;
}
#else
#define afterlog_ticks_ afterlog_counter_
#endif

/* The release pairs with the acquire in read_prefix(), and covers the arguments. */
AFTERLOG_INLINE_ void afterlog_commit_(const struct afterlog_record_ *record) {
    __atomic_store_n(afterlog_words_(record->start) + 1, afterlog_ticks_(), __ATOMIC_RELEASE);
}

#endif
