#include "collectord/cli/trace/trace_sums.h"

#include <ctype.h>
#include <strings.h>

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"

static void add_member(uint64_t *sum, const json_t *total, const char *key) {
    json_int_t value = member_integer(total, key);
    *sum = min_size(*sum + (value > 0 ? (uint64_t)value : 0), INT64_MAX);
}

const struct trace_sum *trace_sums_find(const struct trace_sums *sums, const char *type,
                                        const char *name) {
    auto_free char *key = concat(type, " ", name, NULL);
    size_t index;
    return string_index_find(&sums->names, key, &index) ? &sums->items[index] : NULL;
}

void trace_sums_add(struct trace_sums *sums, const json_t *totals) {
    size_t index;
    const json_t *total;
    json_array_foreach (totals, index, total) {
        const char *type = member_text(total, "type");
        const char *name = member_text(total, "name");
        auto_free char *key = concat(type, " ", name, NULL);
        size_t number = string_index_add(&sums->names, key);
        if (number == sums->count)
            *array_push(sums->items, sums->count) =
                (struct trace_sum){.type = xstrdup(type), .name = xstrdup(name)};
        struct trace_sum *sum = &sums->items[number];
        uint64_t before = sum->count;
        add_member(&sum->count, total, "count");
        add_member(&sum->failures, total, "failures");
        add_member(&sum->completions, total, "completions");
        add_member(&sum->cpu_ns, total, "cpu_ns");
        add_member(&sum->gpu_ns, total, "gpu_ns");
        add_member(&sum->bytes, total, "bytes");
        if (sum->count - before > sum->most_in_one_process)
            sum->most_in_one_process = sum->count - before;
    }
}

void trace_sums_done(struct trace_sums *sums) {
    for (size_t i = 0; i < sums->count; i++) {
        free(sums->items[i].type);
        free(sums->items[i].name);
    }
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
