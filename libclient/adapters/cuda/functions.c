#include "libclient/adapters/cuda/functions.h"

#include <stdlib.h>

#include "shm/base/util.h"

/* The first row whose text is in the name counts. */
static const struct {
    const char *text;
    enum function_trait trait;
} traits[] = {
    /* These fail for a reason that a report should give. */
    {"GetDeviceCount", TRAIT_POLL},
    {"cuModuleGetFunction", TRAIT_NONE},
    {"cudaGetSymbol", TRAIT_NONE},

    {"cudaGetError", TRAIT_NO_STATUS},
    {"cudaCreateChannelDesc", TRAIT_NO_STATUS},
    /* The code that nvcc generates calls these. */
    {"cudaRegister", TRAIT_NO_STATUS},
    {"cudaUnregister", TRAIT_NO_STATUS},
    {"cudaInitModule", TRAIT_NO_STATUS},
    {"CallConfiguration", TRAIT_NO_STATUS},
    {"cudaGetProcAddress", TRAIT_NO_STATUS},

    {"Get", TRAIT_GETTER},
    {"PeekAt", TRAIT_GETTER},
    {"IsCapturing", TRAIT_GETTER},
    {"Occupancy", TRAIT_GETTER},
    {"Current", TRAIT_GETTER},
    {"ThreadExchange", TRAIT_GETTER},
    /* MPI libraries ask this of every buffer. */
    {"cuMemRetainAllocationHandle", TRAIT_GETTER},

    /* PyTorch's watchdog calls these ten times a second. */
    {"Query", TRAIT_POLL},
    {"cudaSetDevice", TRAIT_POLL},

    {"cudaDeviceReset", TRAIT_ENDS_CONTEXT},
    {"cuCtxDestroy", TRAIT_ENDS_CONTEXT},
    {"cuDevicePrimaryCtxReset", TRAIT_ENDS_CONTEXT},
};

static struct function *known[2][FUNCTION_ID_COUNT];

enum function_trait function_trait_of(const char *symbol) {
    for (size_t i = 0; i < ARRAY_SIZE(traits); i++)
        if (strstr(symbol, traits[i].text))
            return traits[i].trait;
    return TRAIT_NONE;
}

static struct function *function_new(const char *symbol) {
    symbol += strspn(symbol, "_");
    size_t length = strcspn(symbol, "_");
    struct function *function = calloc(1, sizeof *function + length + 1);
    if (!function)
        return NULL;
    function->name = memcpy(function + 1, symbol, length);
    function->trait = function_trait_of(symbol);
    return function;
}

struct function function_of(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *symbol) {
    struct function as_it_is = {symbol ? symbol : "[unknown call]", TRAIT_NONE};
    if (!symbol || id >= FUNCTION_ID_COUNT)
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
