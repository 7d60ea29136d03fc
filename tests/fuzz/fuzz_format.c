/* A format, a NUL, and the arguments of a record. */
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "shm/format/decode.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_free char *format = xmemdup(data, size, size + 1);
    size_t start = min_size(strlen(format) + 1, size);
    char buffer[512];
    struct text message = text_over(buffer, sizeof buffer);
    decode_message(&message, format, data + start, size - start);
    text_mark_cut(&message);
    json_auto_t *text = json_text(message.data);
    if (!text || message.length >= sizeof buffer)
        abort();
    return 0;
}
