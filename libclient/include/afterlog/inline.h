/*
 * The inside of afterlog.h's macros. What this compiles into a program is ABI version 1: a change
 * to it needs new symbol names, with the old ones kept. docs/formats.md describes the protocol.
 */
#ifndef AFTERLOG_INLINE_H
#define AFTERLOG_INLINE_H

#include <stddef.h>
#include <stdint.h>

#define AFTERLOG_API_ __attribute__((__visibility__("default")))
#define AFTERLOG_PRINTF_(format, first) __attribute__((__format__(__printf__, format, first)))
#define AFTERLOG_INLINE_ static __inline__ __attribute__((__always_inline__, __unused__))

#ifdef __cplusplus
#define AFTERLOG_CAST_(type, value) static_cast<type>(value)
#define AFTERLOG_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
extern "C" {
#else
#define AFTERLOG_CAST_(type, value) ((type)(value))
#define AFTERLOG_ADDRESS_(pointer) ((uintptr_t)(pointer))
#endif

struct afterlog_site_v1 {
    uint64_t signature; /* the argument kinds that may be stored inline; 0 until the first call */
    uint64_t head;      /* the site's id, where a record's head has it */
    const char *file;
    const char *function;
    const char *component;
    uint32_t line;
    uint32_t level;
};

struct afterlog_thread_v1 {
    /* One word, so that one instruction reserves: room left << 44 | records << 32 | offset. */
    uint64_t cursor;
    char *base;
};

#define AFTERLOG_CURSOR_ROOM_SHIFT_ 44
#define AFTERLOG_CURSOR_RECORDS_SHIFT_ 32

/* A gate is also a mask for the site's signature, so one comparison tests both. */
#define AFTERLOG_GATE_CLOSED_ UINT64_C(0)
#define AFTERLOG_GATE_CALL_ (UINT64_C(1) << 63)
#define AFTERLOG_GATE_INLINE_ (~UINT64_C(0))

#define AFTERLOG_KIND_OTHER_ 0U
#define AFTERLOG_KIND_INT_ 1U
#define AFTERLOG_KIND_LONG_ 2U
#define AFTERLOG_KIND_DOUBLE_ 3U
#define AFTERLOG_KIND_STRING_ 4U
#define AFTERLOG_KIND_BITS_ 3
#define AFTERLOG_INLINE_ARGUMENTS_ 16
#define AFTERLOG_INLINE_STRING_ 256U

#define AFTERLOG_GATE_OF_TRACE_ 7 /* holds the types of events that are on */

AFTERLOG_API_ extern uint64_t afterlog_gates_v1[8]; /* by level */
/* All ones, on a page that the kernel wipes in any child, also one that runs no fork handlers. */
AFTERLOG_API_ extern const uint64_t *afterlog_unforked_v1;
AFTERLOG_API_ extern __thread struct afterlog_thread_v1 afterlog_thread_v1
    __attribute__((__tls_model__("initial-exec")));

/* The counter as this thread read it when it first saw the kernel's coarse clock at `stamp`. */
struct afterlog_coarse_v1 {
    int64_t stamp;
    uint64_t ticks;
};

AFTERLOG_API_ extern __thread struct afterlog_coarse_v1 afterlog_coarse_v1
    __attribute__((__tls_model__("initial-exec")));
/* clock_gettime(), if possible the kernel's own, which saves a quarter of a coarse record. */
AFTERLOG_API_ extern int (*afterlog_clock_v1)(int clock, int64_t *seconds_and_ns);

AFTERLOG_API_ void afterlog_emit_v1(struct afterlog_site_v1 *site, const char *format, ...);
AFTERLOG_API_ __attribute__((__noreturn__, __cold__)) void
afterlog_fail_v1(struct afterlog_site_v1 *site, const char *condition, const char *format, ...);

/* Returns NULL and writes the incident's id, of 17 bytes, or says why there is none. */
AFTERLOG_API_ const char *afterlog_throw_v1(struct afterlog_site_v1 *site, const char *message,
                                            char *id);
/* Writes that incident's backtrace, or why there is none. */
AFTERLOG_API_ void afterlog_backtrace_v1(const char *id, int64_t timeout_ns, char *out,
                                         size_t size);

#ifdef __cplusplus
}
#endif

/* Never called: it has the compiler check the format against the arguments as they were written. */
static __inline__ __attribute__((__unused__))
AFTERLOG_PRINTF_(1, 2) void afterlog_check_format_(const char *format, ...) {
    (void)format;
}

/* afterlog.hpp replaces these two, and AFTERLOG_WRITE_, with ones that take C++ strings. */
#define AFTERLOG_CHECK_FORMAT_(...) \
    if (0)                          \
    afterlog_check_format_(__VA_ARGS__)
#define AFTERLOG_ABORT_(condition, ...) afterlog_fail_v1(&afterlog_site_, condition, __VA_ARGS__)

#define AFTERLOG_SITE_(level)                         \
    static struct afterlog_site_v1 afterlog_site_ = { \
        0, 0, __FILE__, __func__, AFTERLOG_COMPONENT, __LINE__, level}

/* The "" insists on a literal format, since a site keeps the first one that it sees. */
#define AFTERLOG_FAIL_(condition, ...)              \
    do {                                            \
        AFTERLOG_SITE_(AFTERLOG_LEVEL_FATAL);       \
        AFTERLOG_CHECK_FORMAT_(__VA_ARGS__);        \
        AFTERLOG_ABORT_(condition, "" __VA_ARGS__); \
    } while (0)

#define AFTERLOG_RECORD_(level, ...)                                                           \
    do {                                                                                       \
        AFTERLOG_CHECK_FORMAT_(__VA_ARGS__);                                                   \
        if ((level) >= (AFTERLOG_MIN_LEVEL)) {                                                 \
            AFTERLOG_IF_OPEN_(level) {                                                         \
                AFTERLOG_SITE_(level);                                                         \
                AFTERLOG_WRITE_("" __VA_ARGS__);                                               \
                /* Rules out a tail call, which would take the caller out of the backtrace. */ \
                __asm__ __volatile__("");                                                      \
            }                                                                                  \
        }                                                                                      \
    } while (0)

#define AFTERLOG_CALL_(...) afterlog_emit_v1(&afterlog_site_, __VA_ARGS__)

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
    __has_feature(memory_sanitizer)
#define AFTERLOG_SANITIZED_
#endif
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define AFTERLOG_SANITIZED_
#endif

/*
 * Unoptimized or instrumented, the inline path would give every call site its own stack slots. The
 * GPU compilers' front ends cannot be relied on for its assembly.
 */
#if !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__) || defined(__NO_INLINE__) || \
    defined(AFTERLOG_SANITIZED_) || defined(__CUDACC__) || defined(__HIPCC__) ||      \
    defined(__NVCOMPILER)
#define AFTERLOG_IF_OPEN_(level) if (afterlog_gate_is_open_(level))
#define AFTERLOG_WRITE_ AFTERLOG_CALL_

static __inline__ __attribute__((__unused__)) int afterlog_gate_is_open_(int level) {
    return __atomic_load_n(&afterlog_gates_v1[level], __ATOMIC_RELAXED) != AFTERLOG_GATE_CLOSED_;
}
#else
#define AFTERLOG_IF_OPEN_(level)                                                            \
    uint64_t afterlog_gate_ = __atomic_load_n(&afterlog_gates_v1[level], __ATOMIC_RELAXED); \
    if (afterlog_gate_ != AFTERLOG_GATE_CLOSED_)
#include "store.h"
#ifdef __cplusplus
#include "arguments_cxx.h"
#else
#include "arguments_c.h"
#endif
#endif

#endif
