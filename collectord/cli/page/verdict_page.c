#include "collectord/cli/page/verdict_page.h"

#include "collectord/base/memory.h"
#include "collectord/cli/page/embed.h"
#include "collectord/cli/page/page_data.h"
#include "collectord/cli/page/page_json.h"
#include "shm/format/names.h"

EMBED(page_template, FILE_OF_PAGE("page.html"));
EMBED(page_style, FILE_OF_PAGE("page.css"));
/* clang-format off */
EMBED(page_script,
      FILE_OF_PAGE("common.js")
      FILE_OF_PAGE("verdict.js")
      FILE_OF_PAGE("grid.js")
      FILE_OF_PAGE("tree.js")
      FILE_OF_PAGE("log.js")
      FILE_OF_PAGE("main.js"));
/* clang-format on */

static bool skip(const char **rest, const char *word) {
    bool is_there = starts_with(*rest, word);
    *rest += is_there ? strlen(word) : 0;
    return is_there;
}

void verdict_page_write(FILE *out, const struct verdict *verdict) {
    json_auto_t *data = page_data(verdict);
    /* The page's policy runs only the script that has it, and no log can have known it. */
    auto_free char *nonce = string_printf("%016lx%016lx", random_id(), random_id());
    for (const char *rest = page_template; *rest;) {
        if (skip(&rest, "@NONCE@"))
            fputs(nonce, out);
        else if (skip(&rest, "@STYLE@"))
            fputs(page_style, out);
        else if (skip(&rest, "@SCRIPT@"))
            fputs(page_script, out);
        else if (skip(&rest, "@DATA@"))
            page_json_write(out, data);
        else
            putc(*rest++, out);
    }
}
