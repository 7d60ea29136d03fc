/* A line that a program printed. */
#include <stdlib.h>

#include "libclient/adapters/preload/shapes.h"
#include "tests/fuzz/fuzz.h"

static bool is_inside(struct piece piece, const char *text, size_t size) {
    return !piece.length ||
           (piece.data >= text && piece.length <= size && piece.data + piece.length <= text + size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    struct library_line found;
    if (shape_recognize(text, size, &found) &&
        (found.level < LEVEL_DEBUG || found.level > LEVEL_FATAL ||
         !is_inside(found.file, text, size) || !is_inside(found.function, text, size) ||
         !is_inside(found.message, text, size) ||
         found.message.data + found.message.length != text + size))
        abort();
    return 0;
}
