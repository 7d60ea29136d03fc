#include "collectord/cli/trace/trace_sums.h"

#include <ctype.h>
#include <strings.h>

#include "collectord/base/memory.h"
#include "collectord/model/trace_text.h"

/* Saturates at what JSON's integers hold. */
static void add(uint64_t *sum, uint64_t value) {
    *sum = min_size(*sum + value, INT64_MAX);
}

const struct trace_sum *trace_sums_find(const struct trace_sums *sums, const char *type,
                                        const char *name) {
    auto_free char *key = concat(type, " ", name, NULL);
    size_t index;
    return string_index_find(&sums->names, key, &index) ? &sums->items[index] : NULL;
}

void trace_sums_add(struct trace_sums *sums, const struct trace *trace) {
    for (size_t i = 0; i < trace->total_count; i++) {
        const struct name_total *total = &trace->totals[i];
        const char *type = trace_type_name(total->type) ? trace_type_name(total->type) : "";
        const char *name = total->name;
        auto_free char *key = concat(type, " ", name, NULL);
        size_t number = string_index_add(&sums->names, key);
        if (number == sums->count)
            *array_push(sums->items, sums->count) =
                (struct trace_sum){.type = type, .name = xstrdup(name)};
        struct trace_sum *sum = &sums->items[number];
        uint64_t before = sum->count;
        add(&sum->count, total->count);
        add(&sum->failures, total->failures);
        add(&sum->completions, total->completions);
        add(&sum->cpu_ns, total->cpu_ns > 0 ? (uint64_t)total->cpu_ns : 0);
        add(&sum->gpu_ns, total->gpu_ns);
        add(&sum->bytes, total->bytes);
        if (sum->count - before > sum->most_in_one_process)
            sum->most_in_one_process = sum->count - before;
    }
}

void trace_sums_done(struct trace_sums *sums) {
    for (size_t i = 0; i < sums->count; i++)
        free(sums->items[i].name);
    free(sums->items);
    string_index_done(&sums->names);
}

static bool is_lower(char letter) {
    return islower((unsigned char)letter);
}

/* A word is set off by camel case or underscores: Memset has no "set", nor Sgetrf a "get". */
static bool has_word(const char *name, const char *word) {
    size_t length = strlen(word);
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        bool starts = at == name || !isalpha((unsigned char)at[-1]) ||
                      (!is_lower(*at) && (is_lower(at[-1]) || is_lower(at[1])));
        bool is_capitals = !is_lower(at[1]);
        if (starts && (is_capitals ? !isalpha((unsigned char)at[length]) : !is_lower(at[length])))
            return true;
    }
    return false;
}

bool call_computes(const char *name) {
    /* Retain and release are OpenCL's words for create and destroy. */
    static const char *const words[] = {"create", "destroy", "get", "set", "retain", "release"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (has_word(name, words[i]))
            return false;
    return !strcasestr(name, "descriptor") && !strcasestr(name, "workspace");
}
