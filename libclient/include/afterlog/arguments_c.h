/* Walks a log call's arguments in C. Part of afterlog.h. */
#ifndef AFTERLOG_ARGUMENTS_C_H
#define AFTERLOG_ARGUMENTS_C_H

#define AFTERLOG_PICK_(format, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15,  \
                       x16, x17, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30, \
                       x31, x32, picked, ...)                                                     \
    picked
#define AFTERLOG_FIRST_(first, ...) first

#define AFTERLOG_EACH_0_(step, format)
#define AFTERLOG_EACH_1_(step, format, x) step(1, x)
#define AFTERLOG_EACH_2_(step, format, x, ...) \
    step(2, x) AFTERLOG_EACH_1_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_3_(step, format, x, ...) \
    step(3, x) AFTERLOG_EACH_2_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_4_(step, format, x, ...) \
    step(4, x) AFTERLOG_EACH_3_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_5_(step, format, x, ...) \
    step(5, x) AFTERLOG_EACH_4_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_6_(step, format, x, ...) \
    step(6, x) AFTERLOG_EACH_5_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_7_(step, format, x, ...) \
    step(7, x) AFTERLOG_EACH_6_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_8_(step, format, x, ...) \
    step(8, x) AFTERLOG_EACH_7_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_9_(step, format, x, ...) \
    step(9, x) AFTERLOG_EACH_8_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_10_(step, format, x, ...) \
    step(10, x) AFTERLOG_EACH_9_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_11_(step, format, x, ...) \
    step(11, x) AFTERLOG_EACH_10_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_12_(step, format, x, ...) \
    step(12, x) AFTERLOG_EACH_11_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_13_(step, format, x, ...) \
    step(13, x) AFTERLOG_EACH_12_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_14_(step, format, x, ...) \
    step(14, x) AFTERLOG_EACH_13_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_15_(step, format, x, ...) \
    step(15, x) AFTERLOG_EACH_14_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_16_(step, format, x, ...) \
    step(16, x) AFTERLOG_EACH_15_(step, format, __VA_ARGS__)
#define AFTERLOG_EACH_(step, ...)                                                                  \
    AFTERLOG_PICK_(__VA_ARGS__, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, AFTERLOG_EACH_16_, \
                   AFTERLOG_EACH_15_, AFTERLOG_EACH_14_, AFTERLOG_EACH_13_, AFTERLOG_EACH_12_,     \
                   AFTERLOG_EACH_11_, AFTERLOG_EACH_10_, AFTERLOG_EACH_9_, AFTERLOG_EACH_8_,       \
                   AFTERLOG_EACH_7_, AFTERLOG_EACH_6_, AFTERLOG_EACH_5_, AFTERLOG_EACH_4_,         \
                   AFTERLOG_EACH_3_, AFTERLOG_EACH_2_, AFTERLOG_EACH_1_, AFTERLOG_EACH_0_, _)      \
    (step, __VA_ARGS__)

/* __builtin_classify_type() gives 1 for integers and 5 for pointers. */
#define AFTERLOG_IS_WORD_(x) (__builtin_classify_type(x) == 1 || __builtin_classify_type(x) == 5)
#define AFTERLOG_KIND_OF_WORD_(x)                        \
    (!AFTERLOG_IS_WORD_(x)        ? AFTERLOG_KIND_OTHER_ \
     : sizeof(__typeof__(x)) == 4 ? AFTERLOG_KIND_INT_   \
     : sizeof(__typeof__(x)) == 8 ? AFTERLOG_KIND_LONG_  \
                                  : AFTERLOG_KIND_OTHER_)

/* clang-format off */
#define AFTERLOG_IF_STRING_(x, then, otherwise) \
    _Generic(x, char *: (then), const char *: (then), unsigned char *: (then), \
             const unsigned char *: (then), default: (otherwise))
#define AFTERLOG_IF_REAL_(x, then, otherwise) \
    _Generic(x, float: (then), double: (then), default: (otherwise))
/* clang-format on */

/* The conditional promotes bit-fields and lets arrays decay, as passing them would. */
#define AFTERLOG_EVALUATE_(n, x) __extension__ __auto_type afterlog_a##n = 1 ? (x) : 0;
#define AFTERLOG_CONVERT_(n, x)                                                               \
    struct afterlog_value_ afterlog_v##n = __extension__ afterlog_value_of_(                  \
        AFTERLOG_IF_STRING_(afterlog_a##n, AFTERLOG_KIND_STRING_,                             \
                            AFTERLOG_IF_REAL_(afterlog_a##n, AFTERLOG_KIND_DOUBLE_,           \
                                              AFTERLOG_KIND_OF_WORD_(afterlog_a##n))),        \
        (uint64_t) __builtin_choose_expr(AFTERLOG_IS_WORD_(afterlog_a##n), afterlog_a##n, 0), \
        (double)AFTERLOG_IF_REAL_(afterlog_a##n, afterlog_a##n, 0),                           \
        AFTERLOG_IF_STRING_(afterlog_a##n, afterlog_a##n, (const char *)0));
#define AFTERLOG_DECLARE_(n, x) afterlog_declare_(&afterlog_r, &afterlog_v##n);
#define AFTERLOG_MEASURE_(n, x) afterlog_measure_(&afterlog_r, &afterlog_v##n) &&
#define AFTERLOG_STORE_(n, x) afterlog_store_(&afterlog_r, &afterlog_v##n);
#define AFTERLOG_PASS_(n, x) , afterlog_a##n

#define AFTERLOG_TRY_INLINE_(...)                                              \
    do {                                                                       \
        struct afterlog_record_ afterlog_r = {1, 0, 0, 0, 0, 0};               \
        AFTERLOG_EACH_(AFTERLOG_EVALUATE_, __VA_ARGS__)                        \
        AFTERLOG_EACH_(AFTERLOG_CONVERT_, __VA_ARGS__)                         \
        AFTERLOG_EACH_(AFTERLOG_DECLARE_, __VA_ARGS__)                         \
        if (afterlog_accepts_(&afterlog_site_, afterlog_gate_, &afterlog_r) && \
            AFTERLOG_EACH_(AFTERLOG_MEASURE_, __VA_ARGS__)                     \
                afterlog_reserve_(&afterlog_site_, &afterlog_r)) {             \
            AFTERLOG_EACH_(AFTERLOG_STORE_, __VA_ARGS__)                       \
            afterlog_commit_(&afterlog_r);                                     \
        } else {                                                               \
            AFTERLOG_CALL_(AFTERLOG_FIRST_(__VA_ARGS__, _)                     \
                               AFTERLOG_EACH_(AFTERLOG_PASS_, __VA_ARGS__));   \
        }                                                                      \
    } while (0)

#define AFTERLOG_SIXTEEN_(x) x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x
#define AFTERLOG_PICK_FROM_(...) AFTERLOG_PICK_(__VA_ARGS__)
#define AFTERLOG_WRITE_(...)                                                              \
    AFTERLOG_PICK_FROM_(__VA_ARGS__, AFTERLOG_SIXTEEN_(AFTERLOG_CALL_),                   \
                        AFTERLOG_SIXTEEN_(AFTERLOG_TRY_INLINE_), AFTERLOG_TRY_INLINE_, _) \
    (__VA_ARGS__)

#endif
