#include "config/config.h"

#include <unistd.h>

#include "config/load.h"
#include "config/values.h"
#include "shm/base/util.h"

void text_append_for_host(struct text *text, const char *pattern) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    for (const char *mark; (mark = strstr(pattern, HOST_MARK));
         pattern = mark + strlen(HOST_MARK)) {
        text_append_bytes(text, pattern, (size_t)(mark - pattern));
        text_append(text, host);
    }
    text_append(text, pattern);
}

void config_init(struct config *config) {
    memset(config, 0, sizeof *config);
    char buffer[256];
    struct text problem = text_over(buffer, sizeof buffer);
    for (size_t i = 0; i < config_key_count; i++)
        value_set(config, &config_keys[i], config_keys[i].fallback, &problem);
}

int config_load(struct config *config, const char *path, struct text *error) {
    return config_load_traced(config, path, NULL, error);
}
