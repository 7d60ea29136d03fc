#include "config/config.h"

#include "config/load.h"
#include "config/values.h"
#include "shm/util.h"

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
