#include "shm/job/environment.h"

#include <string.h>

bool environment_list_has(const char *list, const char *name, size_t name_length) {
    while (*(list += strspn(list, " "))) {
        size_t length = strcspn(list, " ");
        bool is_prefix = list[length - 1] == '*';
        size_t compared = length - is_prefix;
        if ((is_prefix ? name_length >= compared : name_length == compared) &&
            memcmp(list, name, compared) == 0)
            return true;
        list += length;
    }
    return false;
}
