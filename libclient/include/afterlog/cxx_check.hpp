/* The inside of AFTERLOG_CHECK_EQ and its kin. Part of afterlog.hpp. */
#ifndef AFTERLOG_CXX_CHECK_HPP
#define AFTERLOG_CXX_CHECK_HPP

#include <limits>
#include <string>
#include <type_traits>

#include "cxx_stream.hpp"

namespace afterlog {
namespace detail {

/* Of two overloads that both apply, the one of the higher rank is chosen. */
template <int N> struct rank : rank<N - 1> {};
template <> struct rank<0> {};
using best = rank<4>;

template <bool Condition, class T = void> using when = typename std::enable_if<Condition, T>::type;

template <class T>
using is_c_string = std::integral_constant<bool, std::is_same<T, const char *>::value ||
                                                     std::is_same<T, char *>::value>;

/* By value, so that a static const member needs no definition, and an array is its pointer. */
template <class T> when<std::is_scalar<T>::value, T> operand(T value) {
    return value;
}

template <class T>
when<!std::is_scalar<typename std::decay<T>::type>::value, const T &> operand(const T &value) {
    return value;
}

/* The conversions are those that the caller's comparison would make. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wdouble-promotion"
#pragma GCC diagnostic ignored "-Wfloat-equal"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#define AFTERLOG_RELATION_(name, symbol)                                        \
    struct name {                                                               \
        template <class A, class B> static bool holds(const A &a, const B &b) { \
            return static_cast<bool>(a symbol b);                               \
        }                                                                       \
    }
AFTERLOG_RELATION_(equal, ==);
AFTERLOG_RELATION_(unequal, !=);
AFTERLOG_RELATION_(below, <);
AFTERLOG_RELATION_(at_most, <=);
AFTERLOG_RELATION_(above, >);
AFTERLOG_RELATION_(at_least, >=);
#pragma GCC diagnostic pop

/* Integers and plain enumerations, as they are promoted. */
template <class T> using promoted = when<std::is_scalar<T>::value, decltype(+std::declval<T>())>;

template <class T> bool is_negative(T value) {
    return std::is_signed<T>::value && below::holds(value, T());
}

/* By their values: -1 is less than any unsigned number. */
template <class Relation, class A, class B>
when<std::is_integral<promoted<A>>::value && std::is_integral<promoted<B>>::value &&
         std::is_signed<promoted<A>>::value != std::is_signed<promoted<B>>::value,
     bool>
holds(const A &a, const B &b, rank<1>) {
    return is_negative(+a)   ? Relation::holds(0, 1)
           : is_negative(+b) ? Relation::holds(1, 0)
                             : Relation::holds(a, b);
}

/* A string's own operators would read the null pointer. Here it comes before any string. */
template <class Relation, class A, class B>
when<is_c_string<B>::value, decltype(std::declval<A>().compare("") < 0)>
holds(const A &a, const B &b, rank<1>) {
    return b ? Relation::holds(a, b) : Relation::holds(1, 0);
}

template <class Relation, class A, class B>
when<is_c_string<A>::value, decltype(std::declval<B>().compare("") < 0)>
holds(const A &a, const B &b, rank<1>) {
    return a ? Relation::holds(a, b) : Relation::holds(0, 1);
}

template <class Relation, class A, class B> bool holds(const A &a, const B &b, rank<0>) {
    return Relation::holds(a, b);
}

inline void print(std::ostream &out, std::nullptr_t, rank<4>) {
    out << "nullptr";
}

template <class T>
when<std::is_same<T, char>::value> print(std::ostream &out, const T &value, rank<3>) {
    if (value >= ' ' && value <= '~')
        out << '\'' << value << '\'';
    else
        out << +value;
}

/* int8_t is a number, and two numbers that differ get digits that differ. */
template <class T>
when<std::is_arithmetic<T>::value && !std::is_same<T, bool>::value,
     decltype(void(std::declval<std::ostream &>() << +T()))>
print(std::ostream &out, const T &value, rank<2>) {
    out.precision(std::numeric_limits<T>::max_digits10);
    out << +value;
}

template <class T>
when<std::is_pointer<T>::value> print(std::ostream &out, const T &value, rank<2>) {
    if (value)
        out << std::hex << std::showbase << reinterpret_cast<uintptr_t>(value);
    else
        out << "nullptr";
}

template <class T>
auto print(std::ostream &out, const T &value, rank<2>)
    -> decltype(void(value.compare("")), void(out << value.substr())) {
    out << '"' << value << '"';
}

template <class T>
auto print(std::ostream &out, const T &value, rank<1>) -> decltype(void(out << value)) {
    out << std::boolalpha << value;
}

template <class T> when<std::is_enum<T>::value> print(std::ostream &out, const T &value, rank<0>) {
    out << +static_cast<typename std::underlying_type<T>::type>(value);
}

template <class T> when<!std::is_enum<T>::value> print(std::ostream &out, const T &, rank<0>) {
    out << "[unprintable]";
}

/* Beside another pointer it is only an address, and may well point at no string. */
template <class Other, class T>
when<is_c_string<T>::value && !std::is_pointer<Other>::value>
print_beside(std::ostream &out, const T &value, rank<1>) {
    if (value)
        out << '"' << value << '"';
    else
        out << "nullptr";
}

template <class Other, class T> void print_beside(std::ostream &out, const T &value, rank<0>) {
    detail::print(out, value, best());
}

/* Short enough that both fit in an incident's message. */
template <class Other, class T> std::string text_of(const T &value) {
    const size_t limit = 800;
    text_buffer buffer(limit + 1);
    std::ostream out(&buffer);
    detail::print_beside<Other>(out, value, best());
    std::string text = buffer.c_str();
    return text.size() > limit ? text.substr(0, limit) + "[...cut]" : text;
}

/* Never freed, since the process aborts. */
template <class A, class B>
__attribute__((__noinline__, __cold__, __returns_nonnull__)) const std::string *
describe_failure(const char *condition, const A &a, const B &b) {
    const int saved_errno = errno;
    const std::string *text =
        new std::string(std::string("check failed: ") + condition + " (" + detail::text_of<B>(a) +
                        " vs. " + detail::text_of<A>(b) + ")");
    errno = saved_errno;
    return text;
}

template <class Relation, class A, class B>
inline const std::string *check(const char *condition, const A &a, const B &b) {
    if (__builtin_expect(detail::holds<Relation>(a, b, best()), 1))
        return nullptr;
    /* Through operand() again, so that numbers stay in registers while the check holds. */
    return detail::describe_failure(condition, detail::operand(a), detail::operand(b));
}

} // namespace detail
} // namespace afterlog

#define AFTERLOG_COMPARE_(relation, condition, left, right)                                        \
    while (                                                                                        \
        const ::std::string *afterlog_failure_ =                                                   \
            ::afterlog::detail::check<::afterlog::detail::relation>(                               \
                condition, ::afterlog::detail::operand(left), ::afterlog::detail::operand(right))) \
    AFTERLOG_STREAM_FAIL_(afterlog_failure_->c_str())

#endif
