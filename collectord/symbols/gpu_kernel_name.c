#include "collectord/symbols/gpu_kernel_name.h"

#include <setjmp.h>

#include "collectord/base/memory.h"
#include "shm/base/text.h"
#include "shm/format/trace.h"

#include <libiberty/demangle.h>

struct demangling {
    struct text text;
    jmp_buf when_full;
};

/* Back references let a short symbol stand for gigabytes. This demangler holds no heap memory. */
static void add_piece(const char *piece, size_t length, void *context) {
    struct demangling *demangling = context;
    text_append_bytes(&demangling->text, piece, length);
    if (demangling->text.cut)
        longjmp(demangling->when_full, 1);
}

static bool demangle_into(struct demangling *demangling, const char *symbol) {
    if (setjmp(demangling->when_full)) {
        text_mark_cut(&demangling->text);
        return true;
    }
    /* The demangler's limit refuses symbols over 1024 bytes, which templated kernels often are. */
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, add_piece,
                                      demangling);
}

/* For a name that came demangled. */
static char *without_signature(const char *name) {
    const char *end = name + strlen(name);
    if (end == name || end[-1] != ')')
        return xstrdup(name);
    const char *at = end;
    int depth = 0;
    do {
        at--;
        depth += (*at == ')') - (*at == '(');
    } while (depth && at > name);
    if (at == name || at[-1] == ' ')
        return xstrdup(name);
    name += starts_with(name, "void ") ? strlen("void ") : 0;
    return xstrndup(name, (size_t)(at - name));
}

char *kernel_name(const char *symbol) {
    char buffer[TRACE_NAME_LENGTH_MAX + 1];
    struct demangling demangling = {.text = text_over(buffer, sizeof buffer)};
    return demangle_into(&demangling, symbol) ? xstrdup(buffer) : without_signature(symbol);
}
