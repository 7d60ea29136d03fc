/* Allocation that ends the process when memory runs out, scoped freeing, and growing arrays. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* For xmalloc() and its kin. */
#define HAVE_DECL_BASENAME 1
#undef ARRAY_SIZE
#include <libiberty/libiberty.h>

#include "shm/base/util.h"

static inline void free_pointer(void *pointer) {
    free(*(void **)pointer);
}

#define auto_free __attribute__((unused, cleanup(free_pointer)))

/* The caller frees the result. libiberty's versions size their buffer without knowing %zu. */
__attribute__((format(printf, 1, 2))) char *string_printf(const char *format, ...);
char *string_vprintf(const char *format, va_list arguments);
#pragma GCC poison xasprintf xvasprintf

/* Adds a zeroed element to a growing array, and returns it. */
#define array_push(array, count) \
    ((__typeof__(array))array_push_bytes(&(array), &(count), sizeof *(array)))
void *array_push_bytes(void *array, size_t *count, size_t element_size);
