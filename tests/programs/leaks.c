/* Puts its argument, which stands for a secret, wherever a program can, and crashes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <afterlog.h>
#include <afterlog/trace.h>

static size_t write_settings(void *buffer, size_t capacity, void *secret) {
    return (size_t)snprintf(buffer, capacity, "lr: 0.1\napi_key: %s\n", (const char *)secret);
}

int main(int argc, char **argv) {
    char *secret = argv[argc - 1];
    static char text[256];
    static char region[256];
    snprintf(region, sizeof region, "password=%s", secret);
    afterlog_attach_region("region.bin", region, sizeof region);
    afterlog_attach_callback("settings.yaml", sizeof text, write_settings, secret);
    afterlog_annotate("hf_token", "%s", secret);
    afterlog_annotate("source", "https://me:%s@host/data", secret);
    snprintf(text, sizeof text, "get https://host/x?sig=%s", secret);
    afterlog_trace_end(afterlog_trace_api(text), 1);
    AFTERLOG_INFO("max_tokens=512 {\"password\": \"%s\"}", secret);
    /* Where the report shortens this line, it has shown half of the secret and not yet the @. */
    AFTERLOG_INFO("%*s https://me:%s%s%s%s@host", 120, "", secret, secret, secret, secret);
    puts("ready");
    fflush(stdout);
    getchar();
    AFTERLOG_FATAL("refused: Bearer %s", secret); /* password=in_the_source */
}
