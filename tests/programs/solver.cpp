// C++ names, templates, and the standard library between the program's own frames.
#include <afterlog.h>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace numerics {

int *volatile nowhere;

template <class T> struct Solver {
    __attribute__((noinline)) T step(const std::vector<T> &values) {
        AFTERLOG_DEBUG("%zu values, first %d", values.size(), std::pair<int, int>(4, 5).first);
        return values[0] + *nowhere; /* line: step */
    }
};

} // namespace numerics

static volatile double result;

int main() {
    std::vector<double> values{1, 2};
    std::function<void(double)> visit = [&](double) {
        result = numerics::Solver<double>().step(values); /* line: lambda */
    };
    std::for_each(values.begin(), values.end(), visit);
    return 0;
}
