#include "libclient/adapters/cuda/functions.h"

#include <stdlib.h>

#include "shm/base/util.h"

#define ID_COUNT 2048

static const struct {
    const char *prefix;
    enum function_trait trait;
} traits[] = {
    {"cudaGetLastError", TRAIT_ASKS},
    {"cudaPeekAtLastError", TRAIT_ASKS},
    /* Does this driver have it? */
    {"cuGetProcAddress", TRAIT_ASKS},
    {"cuGetExportTable", TRAIT_ASKS},
    {"cudaGetDriverEntryPoint", TRAIT_ASKS},
    {"cuDeviceGetAttribute", TRAIT_ASKS},
    /* Has this thread a context yet? */
    {"cuCtxGet", TRAIT_ASKS},
    /* Is this the GPU's memory? MPI libraries ask it of every buffer. */
    {"cuPointerGetAttribute", TRAIT_ASKS},
    {"cudaPointerGetAttributes", TRAIT_ASKS},
    {"cuMemGetAddressRange", TRAIT_ASKS},
    {"cuMemRetainAllocationHandle", TRAIT_ASKS},

    {"cudaGetErrorName", TRAIT_NO_STATUS},
    {"cudaGetErrorString", TRAIT_NO_STATUS},
    {"cudaCreateChannelDesc", TRAIT_NO_STATUS},
    /* The code that nvcc generates calls these. */
    {"cudaRegister", TRAIT_NO_STATUS},
    {"cudaUnregister", TRAIT_NO_STATUS},
    {"cudaInitModule", TRAIT_NO_STATUS},
    {"cudaPushCallConfiguration", TRAIT_NO_STATUS},
    {"cudaGetProcAddress", TRAIT_NO_STATUS},

    {"cudaDeviceReset", TRAIT_ENDS_CONTEXT},
    {"cuCtxDestroy", TRAIT_ENDS_CONTEXT},
    {"cuDevicePrimaryCtxReset", TRAIT_ENDS_CONTEXT},
};

static struct function *known[2][ID_COUNT];

static struct function *function_new(const char *symbol) {
    symbol += strspn(symbol, "_");
    size_t length = strcspn(symbol, "_");
    struct function *function = calloc(1, sizeof *function + length + 1);
    if (!function)
        return NULL;
    function->name = memcpy(function + 1, symbol, length);
    for (size_t i = 0; i < ARRAY_SIZE(traits); i++)
        if (starts_with(symbol, traits[i].prefix))
            function->trait = traits[i].trait;
    return function;
}

struct function function_of(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *symbol) {
    struct function as_it_is = {symbol ? symbol : "[unknown call]", TRAIT_NONE};
    if (!symbol || id >= ID_COUNT)
        return as_it_is;
    struct function **slot = &known[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id];
    /* The acquires pair with the swap, and cover the function. */
    struct function *function = load_acquire(slot);
    if (!function) {
        function = function_new(symbol);
        if (!swap_if(slot, NULL, function))
            free(function);
        function = load_acquire(slot);
    }
    return function ? *function : as_it_is;
}
