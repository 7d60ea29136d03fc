#include "config/nearest.h"

#include <ctype.h>

#include "shm/base/util.h"

#define KNOWN_LENGTH_MAX 63

static size_t edit_distance(const char *typed, const char *known) {
    size_t row[KNOWN_LENGTH_MAX + 1];
    size_t length = strnlen(known, KNOWN_LENGTH_MAX);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*typed) != known[j - 1]);
            diagonal = row[j];
            row[j] = min_size(replaced, min_size(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

bool nearest_offer(struct nearest *nearest, const char *known) {
    size_t distance = edit_distance(nearest->typed, known);
    if (nearest->name && distance >= nearest->distance)
        return false;
    nearest->name = known;
    nearest->distance = distance;
    return true;
}
