/* Lets the printf macros take std::string and std::string_view. Part of afterlog.hpp. */
#ifndef AFTERLOG_CXX_STRINGS_HPP
#define AFTERLOG_CXX_STRINGS_HPP

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#if __cplusplus >= 201703L
#include <string_view>
#endif

#include "inline.h"

namespace afterlog {
namespace detail {

/* It borrows the characters, for as long as the log call lasts. */
template <bool HasNul> struct text {
    template <class String> text(const String &string) : data(string.data()), size(string.size()) {
    }
    const char *data;
    size_t size;
};

/* How an argument is passed on, and what printf would get in its place. */
template <class T> struct argument {
    using passed = T;
    using printed = T;
};

template <class Traits, class Allocator>
struct argument<std::basic_string<char, Traits, Allocator>> {
    using passed = text<true>;
    using printed = const char *;
};

#if __cplusplus >= 201703L
template <class Traits> struct argument<std::basic_string_view<char, Traits>> {
    using passed = text<false>;
    using printed = const char *;
};
#endif

/* What the library gets: a value as it is, and a string with a NUL. */
template <class T> struct for_library {
    for_library(T passed) : value(passed) {
    }
    T get() const {
        return value;
    }
    T value;
};

template <> struct for_library<text<true>> {
    for_library(text<true> string) : value(string) {
    }
    const char *get() const {
        return value.data;
    }
    text<true> value;
};

/* On the stack, for signal handlers. One more than a record holds, so that the cut is marked. */
template <> struct for_library<text<false>> {
    for_library(text<false> view) {
        const size_t size = view.size < sizeof copy ? view.size : sizeof copy - 1;
        std::memcpy(copy, size ? view.data : "", size);
        copy[size] = '\0';
    }
    const char *get() const {
        return copy;
    }
    char copy[4098];
};

/* An exception's message is not cut. */
template <class T> struct for_message : for_library<T> {
    for_message(T passed) : for_library<T>(passed) {
    }
};

template <> struct for_message<text<false>> {
    for_message(text<false> view) : copy(view.data, view.data + view.size) {
    }
    const char *get() const {
        return copy.c_str();
    }
    std::string copy;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
inline std::string print_format(const char *format, ...) {
    const int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    const int length = std::vsnprintf(nullptr, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return errno = saved_errno, std::string("[unprintable] ") + format;
    std::string result(static_cast<size_t>(length), '\0');
    errno = saved_errno;
    va_start(arguments, format);
    std::vsnprintf(&result[0], result.size() + 1, format, arguments);
    va_end(arguments);
    return result;
}
#pragma GCC diagnostic pop

#ifdef AFTERLOG_STORE_H
using ::afterlog_describe_;

/* A string whose length is known. The inline path finds its overload by this type. */
struct measured : afterlog_value_ {};

template <bool HasNul> AFTERLOG_INLINE_ measured afterlog_describe_(text<HasNul> string, int) {
    measured value;
    static_cast<afterlog_value_ &>(value) = afterlog_value_of_(
        AFTERLOG_KIND_STRING_, string.size, 0, HasNul || string.size ? string.data : "");
    return value;
}

AFTERLOG_INLINE_ int afterlog_measure_(afterlog_record_ *record, measured *value) {
    /* Hides the object's size, or gcc warns about reads that it takes to be out of bounds. */
    __asm__("" : "+r"(value->text));
    record->strings_size += value->bits;
    return afterlog_at_most_(value->bits, AFTERLOG_INLINE_STRING_);
}
#endif

template <bool Applies> struct format_check {
    template <class... Any> static void run(Any...) {
    }
};

template <> struct format_check<true> {
    AFTERLOG_PRINTF_(1, 2) static void run(const char *, ...) {
    }
};

template <size_t N> using number = std::integral_constant<size_t, N>;

/* A log call, by the types of its arguments. */
template <class... T> struct call {
    using printed = std::tuple<const char *, typename argument<T>::printed...>;
    static constexpr bool has_strings =
        !std::is_same<printed, std::tuple<const char *, T...>>::value;

    static format_check<!has_strings> as_written() {
        return {};
    }

    /* N is what the preprocessor counted, which is too many if a template's comma is among them. */
    template <size_t N>
    static format_check<has_strings && N == sizeof...(T)> as_printed(number<N>) {
        return {};
    }

    template <size_t N>
    static typename std::tuple_element<(has_strings && N <= sizeof...(T) ? N : 0), printed>::type
    stand_in(number<N>) {
        return {};
    }

    __attribute__((__noinline__)) static void emit(afterlog_site_v1 *site, const char *format,
                                                   typename argument<T>::passed... values) {
        afterlog_emit_v1(site, format, for_library<typename argument<T>::passed>(values).get()...);
    }

    [[noreturn]] __attribute__((__noinline__, __cold__)) static void
    fail(afterlog_site_v1 *site, const char *condition, const char *format,
         typename argument<T>::passed... values) {
        afterlog_fail_v1(site, condition, format,
                         for_library<typename argument<T>::passed>(values).get()...);
    }

    static std::string print(const char *format, typename argument<T>::passed... values) {
        return print_format(format, for_message<typename argument<T>::passed>(values).get()...);
    }

#ifdef AFTERLOG_STORE_H
    __attribute__((__always_inline__)) static void write(afterlog_site_v1 *site, uint64_t gate,
                                                         const char *format,
                                                         typename argument<T>::passed... values) {
        if (!afterlog_try_inline_(site, gate, afterlog_describe_(values, 0)...))
            emit(site, format, values...);
    }
#endif
};

template <class... T> call<T...> *deduce(const char *, T...) {
    return nullptr;
}

template <class... T> call<T...> call_of(call<T...> *) {
    return {};
}

} // namespace detail
} // namespace afterlog

/*
 * The types are deduced in an arm that never runs. So a string is not copied, and the rest go by
 * value, as bit-fields, variable-length arrays and static const members must.
 */
#define AFTERLOG_CALL_OF_(...) \
    ::afterlog::detail::call_of(true ? nullptr : ::afterlog::detail::deduce(__VA_ARGS__))

/*
 * Compilers check a format only where it is written, and only against C's types. So a call with
 * strings is checked against a stand-in for each argument.
 */
#undef AFTERLOG_CHECK_FORMAT_
#define AFTERLOG_CHECK_FORMAT_(...)                                           \
    if (0) {                                                                  \
        auto afterlog_call_ = AFTERLOG_CALL_OF_(__VA_ARGS__);                 \
        afterlog_call_.as_written().run(__VA_ARGS__);                         \
        AFTERLOG_CHECK_PRINTED_(AFTERLOG_COUNT_(__VA_ARGS__), __VA_ARGS__, ); \
    }                                                                         \
    static_cast<void>(0)

#define AFTERLOG_CHECK_PRINTED_(count, format, ...)                \
    afterlog_call_.as_printed(::afterlog::detail::number<count>()) \
        .run(AFTERLOG_STAND_INS_(count, format))

#undef AFTERLOG_ABORT_
#define AFTERLOG_ABORT_(condition, ...) \
    AFTERLOG_CALL_OF_(__VA_ARGS__).fail(&afterlog_site_, condition, __VA_ARGS__)

#undef AFTERLOG_WRITE_
#ifdef AFTERLOG_STORE_H
#define AFTERLOG_WRITE_(...) \
    AFTERLOG_CALL_OF_(__VA_ARGS__).write(&afterlog_site_, afterlog_gate_, __VA_ARGS__)
#else
#define AFTERLOG_WRITE_(...) AFTERLOG_CALL_OF_(__VA_ARGS__).emit(&afterlog_site_, __VA_ARGS__)
#endif

/* The arguments after the format. Past 32, which the library refuses, it gives 0. */
#define AFTERLOG_COUNT_(...)                                                                      \
    AFTERLOG_PICK_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 32, 31, 30, 29,   \
                   28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, \
                   8, 7, 6, 5, 4, 3, 2, 1, 0, )
#define AFTERLOG_PICK_(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, \
                       _17, _18, _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, \
                       _32, _33, _34, _35, _36, _37, _38, _39, _40, _41, _42, _43, _44, _45, _46, \
                       _47, _48, count, ...)                                                      \
    count

#define AFTERLOG_STAND_IN_(n) afterlog_call_.stand_in(::afterlog::detail::number<n>())
#define AFTERLOG_STAND_INS_(count, format) AFTERLOG_STAND_INS_##count##_(format)
#define AFTERLOG_STAND_INS_0_(format) format
#define AFTERLOG_STAND_INS_1_(format) AFTERLOG_STAND_INS_0_(format), AFTERLOG_STAND_IN_(1)
#define AFTERLOG_STAND_INS_2_(format) AFTERLOG_STAND_INS_1_(format), AFTERLOG_STAND_IN_(2)
#define AFTERLOG_STAND_INS_3_(format) AFTERLOG_STAND_INS_2_(format), AFTERLOG_STAND_IN_(3)
#define AFTERLOG_STAND_INS_4_(format) AFTERLOG_STAND_INS_3_(format), AFTERLOG_STAND_IN_(4)
#define AFTERLOG_STAND_INS_5_(format) AFTERLOG_STAND_INS_4_(format), AFTERLOG_STAND_IN_(5)
#define AFTERLOG_STAND_INS_6_(format) AFTERLOG_STAND_INS_5_(format), AFTERLOG_STAND_IN_(6)
#define AFTERLOG_STAND_INS_7_(format) AFTERLOG_STAND_INS_6_(format), AFTERLOG_STAND_IN_(7)
#define AFTERLOG_STAND_INS_8_(format) AFTERLOG_STAND_INS_7_(format), AFTERLOG_STAND_IN_(8)
#define AFTERLOG_STAND_INS_9_(format) AFTERLOG_STAND_INS_8_(format), AFTERLOG_STAND_IN_(9)
#define AFTERLOG_STAND_INS_10_(format) AFTERLOG_STAND_INS_9_(format), AFTERLOG_STAND_IN_(10)
#define AFTERLOG_STAND_INS_11_(format) AFTERLOG_STAND_INS_10_(format), AFTERLOG_STAND_IN_(11)
#define AFTERLOG_STAND_INS_12_(format) AFTERLOG_STAND_INS_11_(format), AFTERLOG_STAND_IN_(12)
#define AFTERLOG_STAND_INS_13_(format) AFTERLOG_STAND_INS_12_(format), AFTERLOG_STAND_IN_(13)
#define AFTERLOG_STAND_INS_14_(format) AFTERLOG_STAND_INS_13_(format), AFTERLOG_STAND_IN_(14)
#define AFTERLOG_STAND_INS_15_(format) AFTERLOG_STAND_INS_14_(format), AFTERLOG_STAND_IN_(15)
#define AFTERLOG_STAND_INS_16_(format) AFTERLOG_STAND_INS_15_(format), AFTERLOG_STAND_IN_(16)
#define AFTERLOG_STAND_INS_17_(format) AFTERLOG_STAND_INS_16_(format), AFTERLOG_STAND_IN_(17)
#define AFTERLOG_STAND_INS_18_(format) AFTERLOG_STAND_INS_17_(format), AFTERLOG_STAND_IN_(18)
#define AFTERLOG_STAND_INS_19_(format) AFTERLOG_STAND_INS_18_(format), AFTERLOG_STAND_IN_(19)
#define AFTERLOG_STAND_INS_20_(format) AFTERLOG_STAND_INS_19_(format), AFTERLOG_STAND_IN_(20)
#define AFTERLOG_STAND_INS_21_(format) AFTERLOG_STAND_INS_20_(format), AFTERLOG_STAND_IN_(21)
#define AFTERLOG_STAND_INS_22_(format) AFTERLOG_STAND_INS_21_(format), AFTERLOG_STAND_IN_(22)
#define AFTERLOG_STAND_INS_23_(format) AFTERLOG_STAND_INS_22_(format), AFTERLOG_STAND_IN_(23)
#define AFTERLOG_STAND_INS_24_(format) AFTERLOG_STAND_INS_23_(format), AFTERLOG_STAND_IN_(24)
#define AFTERLOG_STAND_INS_25_(format) AFTERLOG_STAND_INS_24_(format), AFTERLOG_STAND_IN_(25)
#define AFTERLOG_STAND_INS_26_(format) AFTERLOG_STAND_INS_25_(format), AFTERLOG_STAND_IN_(26)
#define AFTERLOG_STAND_INS_27_(format) AFTERLOG_STAND_INS_26_(format), AFTERLOG_STAND_IN_(27)
#define AFTERLOG_STAND_INS_28_(format) AFTERLOG_STAND_INS_27_(format), AFTERLOG_STAND_IN_(28)
#define AFTERLOG_STAND_INS_29_(format) AFTERLOG_STAND_INS_28_(format), AFTERLOG_STAND_IN_(29)
#define AFTERLOG_STAND_INS_30_(format) AFTERLOG_STAND_INS_29_(format), AFTERLOG_STAND_IN_(30)
#define AFTERLOG_STAND_INS_31_(format) AFTERLOG_STAND_INS_30_(format), AFTERLOG_STAND_IN_(31)
#define AFTERLOG_STAND_INS_32_(format) AFTERLOG_STAND_INS_31_(format), AFTERLOG_STAND_IN_(32)

#endif
