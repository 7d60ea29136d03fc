/* JSON as it stands inside the page, where no text may end the element that holds it. */
#pragma once

#include "collectord/base/files.h"
#include "collectord/model/codec.h"

#define PAGE_TEXT_SIZE_MAX 2000

/* A JSON string of stored text, which a damaged file may have left unescaped. It is cut at `size`
 * bytes, and its tabs are tabs again. */
json_t *page_text(const char *stored, size_t size);

/* Writes ASCII without "<". With NULL for `out` it only counts. Returns the number of bytes. */
size_t page_json_write(FILE *out, const json_t *json);
