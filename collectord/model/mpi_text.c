#include "collectord/model/mpi_text.h"

#include "collectord/base/memory.h"
#include "shm/base/text.h"
#include "shm/format/mpi.h"

const char *communicator_text(uint64_t id, char out[COMMUNICATOR_TEXT_SIZE]) {
    struct text text = text_over(out, COMMUNICATOR_TEXT_SIZE);
    if (id == WORLD_ID)
        text_append(&text, WORLD_NAME);
    else if (id)
        text_append_number(&text, id, 16, COMMUNICATOR_TEXT_SIZE - 1);
    return out;
}

static void append_number(struct text *text, struct optional number, const char *before,
                          const char *after) {
    if (!number.known)
        return;
    text_append(text, before);
    text_append_number(text, (uint64_t)number.value, 10, 1);
    text_append(text, after);
}

char *mpi_call_text(const struct mpi_call *call) {
    if (!call)
        return xstrdup("");
    char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    text_append(&text, call->name);
    append_number(&text, optional_if(call->sequence, call->sequence), " #", "");
    append_number(&text, call->root, " (root ", ")");
    append_number(&text, call->to, " to rank ", "");
    append_number(&text, call->from, " from rank ", "");
    if (call->direction == DIRECTION_RECEIVES && !call->from.known)
        text_append(&text, " from any rank");
    append_number(&text, call->tag, ", tag ", "");
    if (call->communicator && call->communicator != WORLD_ID) {
        char id[COMMUNICATOR_TEXT_SIZE];
        text_append(&text, " on communicator ");
        text_append_bytes(&text, communicator_text(call->communicator, id), 6);
    }
    return xstrdup(text.data);
}
