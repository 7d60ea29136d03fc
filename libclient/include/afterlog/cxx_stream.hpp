/* The inside of AFTERLOG_STREAM. Part of afterlog.hpp. */
#ifndef AFTERLOG_CXX_STREAM_HPP
#define AFTERLOG_CXX_STREAM_HPP

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ostream>

#include "inline.h"

namespace afterlog {
namespace detail {

/* Keeps the first `limit` characters. Only a long text goes to the heap. */
class text_buffer final : public std::streambuf {
  public:
    explicit text_buffer(size_t limit) : limit_(limit) {
        setp(short_, short_ + sizeof short_ - 1);
    }

    text_buffer(const text_buffer &) = delete;
    text_buffer &operator=(const text_buffer &) = delete;

    ~text_buffer() override {
        std::free(long_);
    }

    const char *c_str() {
        *pptr() = '\0';
        return pbase();
    }

  private:
    int_type overflow(int_type next) override {
        if (traits_type::eq_int_type(next, traits_type::eof()))
            return traits_type::not_eof(next);
        if (long_ || !(long_ = static_cast<char *>(std::malloc(limit_ + 1))))
            return next;
        std::memcpy(long_, short_, sizeof short_ - 1);
        setp(long_, long_ + limit_);
        pbump(sizeof short_ - 1);
        return sputc(traits_type::to_char_type(next));
    }

    size_t limit_;
    char *long_ = nullptr;
    char short_[256] = {};
};

/* Each statement has its own, so an operator<< may log, and a manipulator ends with its record. */
class message {
  public:
    /* One more than a record holds, so that the library marks the cut. */
    __attribute__((__noinline__)) message() : errno_(errno), buffer_(4097), stream_(&buffer_) {
    }

    __attribute__((__noinline__)) ~message() {
        errno = errno_;
    }

    std::ostream &stream() {
        return stream_;
    }

    void write(afterlog_site_v1 *site) {
        afterlog_emit_v1(site, "%s", buffer_.c_str());
    }

    [[noreturn]] void fail(afterlog_site_v1 *site, const char *before) {
        const char *text = buffer_.c_str();
        afterlog_fail_v1(site, "", "%s%s%s", before, *before && *text ? ": " : "", text);
    }

  private:
    int errno_;
    text_buffer buffer_;
    std::ostream stream_;
};

/* Makes both arms of a ?: void. */
struct discard {
    void operator&(const std::ostream &) const {
    }
};

inline bool is_open(int level) {
    return __atomic_load_n(&afterlog_gates_v1[level], __ATOMIC_RELAXED) != AFTERLOG_GATE_CLOSED_;
}

} // namespace detail
} // namespace afterlog

/* NOLINTBEGIN(bugprone-macro-parentheses): the operands follow */
/* Loops that run once, since `for` can declare a static site and leaves no `else` dangling. */
#define AFTERLOG_STREAM_AT_(level)                                                  \
    for (bool afterlog_open_ =                                                      \
             (level) >= (AFTERLOG_MIN_LEVEL) && ::afterlog::detail::is_open(level); \
         afterlog_open_;)                                                           \
        for (AFTERLOG_SITE_(level); afterlog_open_;)                                \
            for (::afterlog::detail::message afterlog_message_; afterlog_open_;     \
                 afterlog_open_ = false, afterlog_message_.write(&afterlog_site_))  \
    (level) < (AFTERLOG_MIN_LEVEL) ? static_cast<void>(0)                           \
                                   : ::afterlog::detail::discard() & afterlog_message_.stream()

#define AFTERLOG_STREAM_FAIL_(before)                         \
    for (AFTERLOG_SITE_(AFTERLOG_LEVEL_FATAL);;)              \
        for (::afterlog::detail::message afterlog_message_;;  \
             afterlog_message_.fail(&afterlog_site_, before)) \
    ::afterlog::detail::discard() & afterlog_message_.stream()
/* NOLINTEND(bugprone-macro-parentheses) */

#define AFTERLOG_STREAM_TRACE_ AFTERLOG_STREAM_AT_(AFTERLOG_LEVEL_TRACE)
#define AFTERLOG_STREAM_DEBUG_ AFTERLOG_STREAM_AT_(AFTERLOG_LEVEL_DEBUG)
#define AFTERLOG_STREAM_INFO_ AFTERLOG_STREAM_AT_(AFTERLOG_LEVEL_INFO)
#define AFTERLOG_STREAM_WARN_ AFTERLOG_STREAM_AT_(AFTERLOG_LEVEL_WARN)
#define AFTERLOG_STREAM_ERROR_ AFTERLOG_STREAM_AT_(AFTERLOG_LEVEL_ERROR)
#define AFTERLOG_STREAM_FATAL_ AFTERLOG_STREAM_FAIL_("")

#endif
