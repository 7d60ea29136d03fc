// cxx_throws COUNT TIMEOUT_MS [DEPTH]: throws from one place, and prints what each exception holds.
#include <afterlog.hpp>

#include <iostream>

static volatile int returned;

namespace model {

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) void reshape(const std::string &layer, long depth) {
    if (depth > 0)
        reshape(layer, depth - 1);
    else if (!returned)
        AFTERLOG_THROW("%s has %d rows", layer, 3); /* line: throw */
    returned = 1;
}

} // namespace model

int main(int argc, char **argv) {
    const std::chrono::milliseconds timeout(std::strtol(argv[2], nullptr, 10));
    const long depth = argc > 3 ? std::strtol(argv[3], nullptr, 10) : 0;
    for (long left = std::strtol(argv[1], nullptr, 10); left > 0; left--) {
        try {
            model::reshape("conv", depth); /* line: call */
        } catch (const afterlog::error &error) {
            errno = EDOM;
            const std::string backtrace = error.backtrace(timeout);
            returned = errno != EDOM;
            std::cout << error.what() << '\n'
                      << error.message() << '|' << error.function() << '|' << error.file() << ':'
                      << error.line() << "|id " << error.incident() << "|\n"
                      << backtrace;
        }
    }
    return returned;
}
