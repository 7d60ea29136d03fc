/*
 * NCCL loads one profiler, and takes the newest version that dlsym() finds in it. Where it would
 * have found another without us, it gets that one's symbols, whichever versions they are.
 */
#include <dlfcn.h>
#include <errno.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/nccl/profiler.h"

#define SYMBOL(version) "ncclProfiler_v" #version
#define EACH_VERSION(X) \
    X(1, NULL)          \
    X(2, NULL) X(3, NULL) X(4, &profiler_v4) X(5, &profiler_v5) X(6, NULL) X(7, NULL) X(8, NULL)

static const struct link_map *other;

static bool is_profiler(const struct link_map *object) {
#define HAS_VERSION(version, ours) || object_search(object, SYMBOL(version))
    return object->l_ld != _DYNAMIC && (false EACH_VERSION(HAS_VERSION));
}

/* NCCL tries its default name, and then the network plugin, which it has loaded by now. */
__attribute__((constructor)) static void find_other_profiler(void) {
    static const char *const names[] = {"libnccl-profiler.so", "librccl-profiler.so"};
    int saved_errno = errno;
    for (size_t i = 0; !other && i < ARRAY_SIZE(names); i++) {
        void *handle = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        struct link_map *object;
        if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &object) == 0 && is_profiler(object))
            other = object;
    }
    for (const struct link_map *each = _r_debug.r_map; !other && each; each = each->l_next)
        if (is_profiler(each) && dlopen(each->l_name, RTLD_NOW | RTLD_NOLOAD))
            other = each;
    dlerror();
    errno = saved_errno;
}

typedef void resolved(void);

/* dlsym() returns what the resolver of an indirect function does, also if that is data or NULL. */
#define EXPORT(version, ours)                                                        \
    __attribute__((used)) static resolved *resolve_##version(void) {                 \
        return (resolved *)(other ? object_search(other, SYMBOL(version)) : (ours)); \
    }                                                                                \
    __attribute__((visibility("default"),                                            \
                   ifunc("resolve_" #version))) void ncclProfiler_v##version(void);
EACH_VERSION(EXPORT)
