#include "collectord/model/amounts.h"

#include <stdio.h>

static const char *amount_text(double number, const char *unit, char out[AMOUNT_TEXT_SIZE]) {
    snprintf(out, AMOUNT_TEXT_SIZE, "%.*f %s", number < 10 && number != (int)number, number, unit);
    return out;
}

const char *size_text(uint64_t bytes, char out[AMOUNT_TEXT_SIZE]) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double number = (double)bytes;
    size_t unit = 0;
    for (; number >= 1024; unit++)
        number /= 1024;
    return amount_text(number, units[unit], out);
}

const char *duration_text(int64_t ns, char out[AMOUNT_TEXT_SIZE]) {
    double seconds = (double)ns / 1e9;
    return seconds < 1      ? amount_text(seconds * 1e3, "ms", out)
           : seconds < 120  ? amount_text(seconds, "s", out)
           : seconds < 7200 ? amount_text((int)(seconds / 60), "min", out)
                            : amount_text(seconds / 3600, "h", out);
}
