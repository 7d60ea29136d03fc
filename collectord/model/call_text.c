#include "collectord/model/call_text.h"

#include "collectord/base/memory.h"
#include "collectord/model/amounts.h"
#include "shm/base/text.h"

const char *communicator_text(uint64_t id, char out[COMMUNICATOR_TEXT_SIZE]) {
    struct text text = text_over(out, COMMUNICATOR_TEXT_SIZE);
    if (id == WORLD_ID)
        text_append(&text, WORLD_NAME);
    else if (id)
        text_append_number(&text, id, 16, COMMUNICATOR_TEXT_SIZE - 1);
    return out;
}

char *group_text(uint64_t id, const char *name) {
    char digits[COMMUNICATOR_TEXT_SIZE];
    return !id || id == WORLD_ID ? xstrdup("")
           : *name               ? concat("group ", name, NULL)
                   : string_printf("communicator %.6s", communicator_text(id, digits));
}

const char *library_group_name(const struct library_state *state, uint64_t id) {
    for (size_t i = 0; i < state->communicator_count; i++)
        if (state->communicators[i].id == id)
            return state->communicators[i].name;
    return "";
}

static void append_number(struct text *text, struct optional number, const char *before) {
    if (!number.known)
        return;
    text_append(text, before);
    text_append_number(text, (uint64_t)number.value, 10, 1);
}

static void append_detail(struct text *details, const char *detail) {
    text_append(details, *detail && details->length ? ", " : "");
    text_append(details, detail);
}

char *call_text(const struct library_call *call, const char *group_name, bool with_size) {
    char buffer[512];
    struct text text = text_over(buffer, sizeof buffer);
    text_append(&text, call->name);
    append_number(&text, optional_if(call->sequence, call->sequence), " #");
    append_number(&text, call->to, " to rank ");
    append_number(&text, call->from, " from rank ");
    if (call->direction == DIRECTION_RECEIVES && !call->from.known)
        text_append(&text, " from any rank");
    append_number(&text, call->tag, ", tag ");

    char details_buffer[256];
    char size[AMOUNT_TEXT_SIZE];
    struct text details = text_over(details_buffer, sizeof details_buffer);
    auto_free char *group = group_text(call->communicator, group_name);
    append_number(&details, call->root, "root ");
    append_detail(&details, *group_name ? group : "");
    if (with_size && call->bytes.known && call->bytes.value >= 0)
        append_detail(&details, size_text((uint64_t)call->bytes.value, size));
    bool has_id = *group && !*group_name;
    return concat(text.data, details.length ? " (" : "", details.data, details.length ? ")" : "",
                  has_id ? " on " : "", has_id ? group : "", NULL);
}

bool record_is_call(const struct log_record *record) {
    /* A program's own component may have such a name, but its records have a place. */
    for (size_t i = LIBRARY_MPI; !*record->fields[LOG_FILE_NAME] && i < LIBRARY_COUNT; i++)
        if (strcmp(record->fields[LOG_COMPONENT], library_names[i]) == 0)
            return starts_with(record->fields[LOG_MESSAGE], record->fields[LOG_FUNCTION]) &&
                   *record->fields[LOG_FUNCTION];
    return false;
}
