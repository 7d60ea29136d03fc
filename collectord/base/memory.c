#include "collectord/base/memory.h"

char *string_vprintf(const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        xmalloc_failed(strlen(format));
    return text;
}

char *string_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = string_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_push_bytes(void *array, size_t *count, size_t element_size) {
    char *elements;
    memcpy(&elements, array, sizeof elements);
    if ((*count & (*count - 1)) == 0)
        elements = xrealloc(elements, (*count ? 2 * *count : 1) * element_size);
    memcpy(array, &elements, sizeof elements);
    return memset(elements + (*count)++ * element_size, 0, element_size);
}
