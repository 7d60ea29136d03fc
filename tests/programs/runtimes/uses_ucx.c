/* Knows nothing of afterlog. The argument is "healthy", "error", "fatal" or "segv". */
#include <stdio.h>
#include <string.h>
#include <ucp/api/ucp.h>

/* What UCX's own ucs_fatal() calls. It is exported, but its header is not installed. */
void ucs_fatal_error_format(const char *file, unsigned line, const char *function,
                            const char *format, ...);

static int *volatile nowhere;

__attribute__((noinline)) static void work(const char *ending) {
    /* Without a transport that exists, UCX warns and then logs an error. */
    ucp_config_t *config;
    ucp_config_read(NULL, NULL, &config);
    ucp_config_modify(config, "TLS", strcmp(ending, "error") == 0 ? "pigeon" : "self");
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_h context;
    if (ucp_init(&wanted, config, &context) == UCS_OK) /* line: error */
        ucp_cleanup(context);
    ucp_config_release(config);

    if (strcmp(ending, "fatal") == 0)
        ucs_fatal_error_format(__FILE__, __LINE__, __func__, "Fatal: no way on"); /* line: fatal */
    if (strcmp(ending, "segv") == 0)
        *nowhere = 1; /* line: segv */
    puts("done");
}

int main(int argc, char **argv) {
    work(argv[argc - 1]);
    return 0;
}
