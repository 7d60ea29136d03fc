/* What AFTERLOG_THROW throws. Part of afterlog.hpp. */
#ifndef AFTERLOG_CXX_ERROR_HPP
#define AFTERLOG_CXX_ERROR_HPP

#include <chrono>
#include <cstring>
#include <stdexcept>
#include <string>

#include "inline.h"

namespace afterlog {

/* what() is "MESSAGE (FILE:LINE, incident ID)". Copying one does not throw. */
class AFTERLOG_API_ error : public std::runtime_error {
  public:
    /* For the macro. */
    __attribute__((__noinline__, __cold__)) error(afterlog_site_v1 *site, const std::string &text)
        : error(site, text.c_str(), save(site, text.c_str())) {
    }

    std::string message() const {
        return std::string(what(), message_size_);
    }

    const char *file() const noexcept {
        return site_->file;
    }

    int line() const noexcept {
        return static_cast<int>(site_->line);
    }

    const char *function() const noexcept {
        return site_->function;
    }

    /* The id for `afterlog show`, or "" if this throw asked for no incident. */
    const char *incident() const noexcept {
        return incident_.id;
    }

    /*
     * Waits for the stack of the throw, and returns a line for each frame. If there is none by the
     * timeout, it returns one line that begins with "no backtrace: " and says why.
     */
    std::string backtrace(std::chrono::milliseconds timeout = std::chrono::seconds(5)) const {
        if (incident_.problem)
            return std::string("no backtrace: ") + incident_.problem + "\n";
        const int64_t limit_ms = INT64_MAX / 1000000;
        const int64_t ms = timeout.count() < 0 ? 0 : timeout.count();
        std::string text(16384, '\0');
        afterlog_backtrace_v1(incident_.id, (ms < limit_ms ? ms : limit_ms) * 1000000, &text[0],
                              text.size());
        return text.substr(0, text.find('\0'));
    }

  private:
    struct request {
        const char *problem;
        char id[17];
    };

    static request save(afterlog_site_v1 *site, const char *text) {
        request made = {};
        made.problem = afterlog_throw_v1(site, text, made.id);
        return made;
    }

    static std::string describe(const afterlog_site_v1 *site, const char *text, const char *id) {
        const char *slash = std::strrchr(site->file, '/');
        return std::string(text) + " (" + (slash ? slash + 1 : site->file) + ":" +
               std::to_string(site->line) + (*id ? ", incident " : "") + id + ")";
    }

    error(const afterlog_site_v1 *site, const char *text, const request &made)
        : std::runtime_error(describe(site, text, made.id)), site_(site),
          message_size_(std::strlen(text)), incident_(made) {
    }

    const afterlog_site_v1 *site_;
    size_t message_size_;
    request incident_;
};

} // namespace afterlog

#endif
