#include "libclient/adapters/cuda/cupti_library.h"

#include "cuda_toolkit.h"
#include "libclient/adapters/cuda/notice.h"
#include "libclient/adapters/lookup.h"

#define OLDEST_SONAME "libcupti.so.12"

struct cupti_functions cupti;
static void *handle;

static void *open_library(void) {
    struct library_search loaded = {"libcupti", 0, NULL};
    void *library = NULL;
    if (dl_iterate_phdr(find_library, &loaded))
        library = dlopen(loaded.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        library = dlopen(CUPTI_SONAME, RTLD_LAZY);
    if (!library && strlen(CUPTI_FOLDER) > 0)
        library = dlopen(CUPTI_FOLDER "/" CUPTI_SONAME, RTLD_LAZY);
    /* An archive may meet an older toolkit than its headers'. */
    return library ?: dlopen(OLDEST_SONAME, RTLD_LAZY);
}

void *cupti_symbol(const char *name) {
    return dlsym(handle, name);
}

bool cupti_load(void) {
    handle = open_library();
    if (!handle) {
        notice("CUDA is not traced: CUPTI cannot be loaded; add the folder of " CUPTI_SONAME
               " to LD_LIBRARY_PATH");
        return false;
    }
    const char *missing = NULL;
#define RESOLVE(name)                         \
    cupti.name = cupti_symbol("cupti" #name); \
    missing = cupti.name ? missing : "cupti" #name
    CUPTI_FUNCTIONS(RESOLVE);
    if (missing)
        notice("CUDA is not traced: this CUPTI lacks %s", missing);
    return !missing;
}

const char *cupti_result_name(CUptiResult result) {
    const char *name = NULL;
    return cupti.GetResultString(result, &name) == CUPTI_SUCCESS && name ? name
                                                                         : "an unknown error";
}
