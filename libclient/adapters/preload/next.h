/* The functions that the wrappers stand in front of. */
#pragma once

#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "shm/base/util.h"

/* glibc declares these only for fortified code. */
int __vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments);
int __vdprintf_chk(int fd, int flag, const char *format, va_list arguments);
int __vsnprintf_chk(char *out, size_t size, int flag, size_t room, const char *format,
                    va_list arguments);

/* clang-format off */
#define EACH_NEXT(X) \
    X(sigaction) X(signal) X(sysv_signal) X(pthread_create) X(thrd_create) X(shm_open) X(memfd_create) \
    X(_exit) X(execve) X(execvpe) X(kill) X(killpg) X(dlclose) X(setlocale) \
    X(wait) X(waitpid) X(wait3) X(wait4) \
    X(write) X(writev) X(__vfprintf_chk) X(__vdprintf_chk) X(perror) \
    X(fwrite) X(fwrite_unlocked) X(fputs) X(fputs_unlocked) X(puts) X(fputc) X(fputc_unlocked) \
    X(__overflow) X(fflush) X(fflush_unlocked) X(fclose) \
    X(dup2) X(dup3) X(close) X(freopen) X(freopen64)
/* glibc has several versions of these, which behave differently. */
#define EACH_VERSIONED_NEXT(X) X(posix_spawn) X(posix_spawnp)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define NEXT_FIELD(name) __typeof__(name) *real_##name;

extern struct next_functions {
    EACH_NEXT(NEXT_FIELD) EACH_VERSIONED_NEXT(NEXT_FIELD)
} next_functions;

/* Finds all at once, at start or on an earlier call, since dlsym() is not safe in a signal handler.
 */
void next_find_all(void);

#define NEXT(name)                                                                                \
    (__builtin_expect(!load_relaxed(&next_functions.real_##name), 0) ? next_find_all() : (void)0, \
     next_functions.real_##name)
