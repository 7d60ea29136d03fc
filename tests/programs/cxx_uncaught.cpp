// Ends with an exception in the way that its argument names. It knows nothing of afterlog, and is
// also built as a plug-in.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>

namespace model {

template <class T> struct ShapeError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Tagged {
    virtual ~Tagged() = default;
    long tag = 0;
};

struct Mixed : Tagged, virtual std::logic_error {
    Mixed() : std::logic_error("mixed") {
    }
};

struct Bare {};

struct Unruly : std::exception {
    explicit Unruly(void (*misdeed)()) : act(misdeed) {
    }
    const char *what() const noexcept override {
        act();
        return "unruly";
    }
    void (*act)();
};

int *volatile nowhere;

template <class T> __attribute__((noinline)) void raise(T exception) {
    if (!nowhere)
        throw exception; /* line: throw */ // NOLINT(misc-throw-by-value-catch-by-reference)
}

void plain() {
    raise(ShapeError<int>("3 rows\nof 4"));
}

void in_noexcept() noexcept { // NOLINT(bugprone-exception-escape)
    plain();
}

void handle_then(void (*action)()) {
    try {
        plain();
    } catch (const std::exception &) {
        action();
    }
}

void goodbye() {
    std::fputs("goodbye\n", stderr);
    std::abort();
}

void with_handler(void (*handler)(), void (*misdeed)()) {
    std::set_terminate(handler);
    raise(Unruly(misdeed));
}

const struct {
    const char *name;
    void (*play)();
} scenarios[] = {
    {"plain", plain},
    {"noexcept", [] { in_noexcept(); }},
    {"thread", [] { std::thread(plain).join(); }},
    {"rethrown", [] { handle_then([] { throw; }); }},
    {"pointer", [] { handle_then([] { std::rethrow_exception(std::current_exception()); }); }},
    {"mixed", [] { raise(Mixed()); }},
    {"bare", [] { raise(Bare()); }},
    {"number", [] { raise(42); }},
    {"literal", [] { raise("some text"); }},
    {"string", [] { raise(std::string("some text")); }},
    {"stream", [] { std::ifstream("").exceptions(std::ios::failbit); }},
    {"aborts_in_catch", [] { handle_then(std::abort); }},
    {"exits_in_catch", [] { handle_then([] { std::exit(3); }); }},
    {"terminates_in_catch", [] { handle_then(std::terminate); }},
    {"terminates_after_catch", [] { handle_then([] {}), std::terminate(); }},
    {"handler_exits", [] { with_handler([] { std::exit(3); }, [] {}); }},
    {"handler_rethrows",
     [] {
         std::set_terminate([] {
             try {
                 throw;
             } catch (...) {
                 goodbye();
             }
         }),
             plain();
     }},
    {"what_prints", [] { with_handler(goodbye, [] { std::fputs("noise\n", stderr); }); }},
    {"what_crashes", [] { with_handler(goodbye, [] { *nowhere = 1; }); }},
    {"what_aborts", [] { with_handler(goodbye, std::abort); }},
    {"what_exits", [] { with_handler(goodbye, [] { std::exit(0); }); }},
    {"what_hangs",
     [] {
         with_handler(goodbye, [] {
             for (;;)
                 pause();
         });
     }},
    {"what_crashes_the_runtime", [] { raise(Unruly([] { *nowhere = 1; })); }},
};

} // namespace model

extern "C" void play(const char *name) {
    for (const auto &scenario : model::scenarios)
        if (std::string(name) == scenario.name)
            scenario.play();
}

int main(int, char **argv) {
    play(argv[1]);
}
