/* Walks a log call's arguments in C++, where a macro would split them at a template's commas. */
#ifndef AFTERLOG_ARGUMENTS_CXX_H
#define AFTERLOG_ARGUMENTS_CXX_H

extern "C++" {

#define AFTERLOG_CONVERT_(type, kind, bits, real, text)                           \
    AFTERLOG_INLINE_ afterlog_value_ afterlog_convert_(type x) {                  \
        return afterlog_value_of_(kind, static_cast<uint64_t>(bits), real, text); \
    }

/* Narrower types and plain enumerations promote to one of these, as they would for printf. */
AFTERLOG_CONVERT_(int, AFTERLOG_KIND_INT_, x, 0, nullptr)
AFTERLOG_CONVERT_(unsigned, AFTERLOG_KIND_INT_, x, 0, nullptr)
AFTERLOG_CONVERT_(long, AFTERLOG_KIND_LONG_, x, 0, nullptr)
AFTERLOG_CONVERT_(unsigned long, AFTERLOG_KIND_LONG_, x + 0ULL, 0, nullptr)
AFTERLOG_CONVERT_(long long, AFTERLOG_KIND_LONG_, x, 0, nullptr)
AFTERLOG_CONVERT_(unsigned long long, AFTERLOG_KIND_LONG_, x, 0, nullptr)
AFTERLOG_CONVERT_(double, AFTERLOG_KIND_DOUBLE_, 0, x, nullptr)
AFTERLOG_CONVERT_(const char *, AFTERLOG_KIND_STRING_, 0, 0, x)
AFTERLOG_CONVERT_(const volatile void *, AFTERLOG_KIND_LONG_, reinterpret_cast<long>(x), 0, nullptr)

template <class T>
AFTERLOG_INLINE_ auto afterlog_describe_(T x, int) -> decltype(afterlog_convert_(x)) {
    return afterlog_convert_(x);
}

/* Anything that no conversion above fits best, such as long double, goes to the library. */
template <class T> AFTERLOG_INLINE_ afterlog_value_ afterlog_describe_(T, long) {
    return afterlog_value_of_(AFTERLOG_KIND_OTHER_, 0, 0, nullptr);
}

template <class... Values>
AFTERLOG_INLINE_ bool afterlog_try_inline_(afterlog_site_v1 *site, uint64_t gate,
                                           Values... values) {
    using in_order = int[];
    afterlog_record_ record = {1, 0, 0, nullptr, nullptr, nullptr};
    static_cast<void>(in_order{0, (afterlog_declare_(&record, &values), 0)...});
    bool fits =
        sizeof...(values) <= AFTERLOG_INLINE_ARGUMENTS_ && afterlog_accepts_(site, gate, &record);
    static_cast<void>(in_order{0, (fits = fits && afterlog_measure_(&record, &values), 0)...});
    if (!fits || !afterlog_reserve_(site, &record))
        return false;
    static_cast<void>(in_order{0, (afterlog_store_(&record, &values), 0)...});
    afterlog_commit_(&record);
    return true;
}

template <class... Arguments>
AFTERLOG_INLINE_ void afterlog_write_(afterlog_site_v1 *site, uint64_t gate, const char *format,
                                      Arguments... arguments) {
    if (!afterlog_try_inline_(site, gate, afterlog_describe_(arguments, 0)...))
        afterlog_emit_v1(site, format, arguments...);
}
}

#define AFTERLOG_WRITE_(...) afterlog_write_(&afterlog_site_, afterlog_gate_, __VA_ARGS__)

#endif
