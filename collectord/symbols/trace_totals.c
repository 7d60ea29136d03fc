#include "collectord/symbols/trace_totals.h"

#include "collectord/base/memory.h"
#include "collectord/model/trace_text.h"
#include "collectord/symbols/gpu_kernel_name.h"

static struct trace_counts sum_of(struct trace_counts a, struct trace_counts b) {
    return (struct trace_counts){a.count + b.count,           a.failures + b.failures,
                                 a.host_ticks + b.host_ticks, a.completions + b.completions,
                                 a.device_ns + b.device_ns,   a.bytes + b.bytes};
}

static void keep_total(struct trace_totals *totals, const struct trace_total *total,
                       const char *shared_name) {
    if (total->id > TRACE_NAME_COUNT_MAX || !trace_type_name(total->type))
        return;
    while (totals->count <= total->id)
        array_push(totals->names, totals->count);
    struct traced_name *name = &totals->names[total->id];
    name->type = total->type;
    name->counts = sum_of(total->of_owner, total->of_others);
    if (name->text)
        return;
    size_t size = min_size(total->size - sizeof *total, TRACE_NAME_LENGTH_MAX);
    name->text = xmemdup(shared_name, size, size + 1);
}

static void read_totals(struct trace_totals *totals, const struct chunk_view *chunk) {
    const struct totals_chunk *shared = (const struct totals_chunk *)chunk->data;
    /* Pairs with the release in append_total(), and covers the entries. */
    size_t left = min_size(load_acquire(&shared->used), chunk->size - sizeof *shared);
    struct trace_total total;
    for (const char *at = (const char *)(shared + 1); left > sizeof total;
         at += total.size, left -= total.size) {
        memcpy(&total, at, sizeof total);
        if (total.size <= sizeof total || total.size > left)
            return;
        keep_total(totals, &total, at + sizeof total);
    }
}

void trace_totals_read(struct trace_totals *totals, const struct segment_reader *reader) {
    for (struct chunk_view chunk = {0}; segment_reader_next(reader, &chunk);)
        if (chunk.kind == CHUNK_TOTALS)
            read_totals(totals, &chunk);
}

void trace_totals_done(struct trace_totals *totals) {
    for (size_t id = 0; id < totals->count; id++)
        free(totals->names[id].text);
    free(totals->names);
}

const struct traced_name *trace_totals_find(struct trace_totals *totals, uint32_t id) {
    struct traced_name *name = id < totals->count ? &totals->names[id] : NULL;
    if (!name || !name->text)
        return NULL;
    /* Demangle on first use, since the process is stopped while the names are copied. */
    if (name->type == TRACE_KERNEL && !name->is_demangled) {
        auto_free char *symbol = name->text;
        name->text = kernel_name(symbol);
        name->is_demangled = true;
    }
    return name;
}

/* VERB_COUNT if the record is no event. */
static enum trace_verb verb_of(const struct history_record *record) {
    const struct site *site = &record->site;
    if (site->level != LEVEL_TRACE || *site->file || strcmp(site->component, TRACE_COMPONENT) != 0)
        return VERB_COUNT;
    enum trace_verb verb = 0;
    while (verb < VERB_COUNT && (strcmp(site->format, trace_verbs[verb].format) != 0 ||
                                 record->arguments_size < trace_verbs[verb].size))
        verb++;
    return verb;
}

void trace_totals_describe(struct trace_totals *totals, const struct clock_scale *scale,
                           struct history_record *record) {
    static const struct traced_name of_sync = {.type = TRACE_SYNC, .text = ""};
    enum trace_verb verb = verb_of(record);
    if (verb == VERB_COUNT)
        return;
    struct trace_event event = {0};
    memcpy(&event, record->arguments, trace_verbs[verb].size);
    const struct traced_name *name =
        verb == VERB_SYNC ? &of_sync : trace_totals_find(totals, event.name);
    if (!name)
        return;
    struct text message = text_over(totals->message, sizeof totals->message);
    trace_line_format(&message,
                      &(struct trace_line){verb, name->text, strlen(name->text), event.result,
                                           event.device, event.stream, event.launch, event.start_ns,
                                           verb == VERB_LEAVE
                                               ? (uint64_t)clock_scale_ns(scale, event.host_ticks)
                                               : event.device_ns,
                                           event.bytes});
    record->site.component = trace_component(name->type);
    record->site.function = name->text;
    record->message = message.data;
    record->length = message.length;
}
