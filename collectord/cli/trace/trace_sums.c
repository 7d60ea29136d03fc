#include "collectord/cli/trace/trace_sums.h"

#include <ctype.h>
#include <strings.h>

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"

#define NS_PER_US 1000.0

static void add_member(uint64_t *sum, const json_t *total, const char *key) {
    json_int_t value = member_integer(total, key);
    *sum = min_size(*sum + (value > 0 ? (uint64_t)value : 0), INT64_MAX);
}

static struct trace_sum *find(const struct trace_sums *sums, const char *key) {
    const json_t *index = json_object_get(sums->index_by_name, key);
    return index ? &sums->items[json_integer_value(index)] : NULL;
}

const struct trace_sum *trace_sums_find(const struct trace_sums *sums, const char *type,
                                        const char *name) {
    auto_free char *key = concat(type, " ", name, NULL);
    return find(sums, key);
}

void trace_sums_add(struct trace_sums *sums, const json_t *totals) {
    if (!sums->index_by_name)
        sums->index_by_name = json_object();
    size_t index;
    const json_t *total;
    json_array_foreach (totals, index, total) {
        const char *type = member_text(total, "type");
        const char *name = member_text(total, "name");
        auto_free char *key = concat(type, " ", name, NULL);
        struct trace_sum *sum = find(sums, key);
        if (!sum) {
            json_object_set_new(sums->index_by_name, key, json_count(sums->count));
            sum = array_push(sums->items, sums->count);
            *sum = (struct trace_sum){.type = xstrdup(type), .name = xstrdup(name)};
        }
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
    json_decref(sums->index_by_name);
}

static bool is_lower(char letter) {
    return islower((unsigned char)letter);
}

/* In camel case or between underscores, so that neither Memset nor Sgetrf has one. */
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
    /* Retain and release are OpenCL's words for the first two. */
    static const char *const words[] = {"create", "destroy", "get", "set", "retain", "release"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (has_word(name, words[i]))
            return false;
    return !strcasestr(name, "descriptor") && !strcasestr(name, "workspace");
}

static json_t *json_share(uint64_t whole, uint64_t steps) {
    return steps ? json_real((double)whole / (double)steps) : json_count(whole);
}

static json_t *json_ratio(bool is_known, double above, double below) {
    return is_known && below > 0 ? json_real(above / below) : json_null();
}

json_t *trace_sum_row(const struct trace_sum *sum, uint64_t steps) {
    double per_us = NS_PER_US * (double)(steps ? steps : 1);
    double cpu_ns = (double)sum->cpu_ns;
    double gpu_ns = (double)sum->gpu_ns;
    double bytes = (double)sum->bytes;
    const struct keyed_value members[] = {
        {"type", json_string(sum->type)},
        {"name", json_string(sum->name)},
        {"count", json_share(sum->count, steps)},
        {"gpu_us", json_ratio(sum->gpu_ns, gpu_ns, per_us)},
        {"cpu_us", json_real(cpu_ns / per_us)},
        {"cpu_percent", json_ratio(true, 100 * cpu_ns, cpu_ns + gpu_ns)},
        {"total_us", json_real((cpu_ns + gpu_ns) / per_us)},
        {"gb_per_s", json_ratio(sum->bytes, bytes, gpu_ns)},
        {"bytes", sum->bytes ? json_share(sum->bytes, steps) : json_null()},
        {"bytes_per_call", json_ratio(sum->bytes, bytes, (double)sum->completions)},
        {"failures", json_share(sum->failures, steps)},
    };
    return json_object_of(members, ARRAY_SIZE(members));
}
