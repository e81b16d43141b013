/* The values that requests and answers share, as JSON. Each `_read` is false for a wrong one. */
#pragma once

#include "sqlsm/base/document.h"

#include <jansson.h>

/* Takes over `value`. */
NEVER_NULL struct blob *line_of(json_t *value);

json_t *guid_json(uint64_t guid); /* Text, as a JSON number has only 53 bits. NULL for 0. */
bool guid_read(const char *text, uint64_t *out); /* NULL is 0. */

/* Bytes that need not be UTF-8, in base64. NULL stands for NULL, both ways. */
json_t *bytes_json(const void *bytes, size_t size);
bool bytes_read(const char *text, const struct blob **out);

/* An object with a field for each kind that is there; NULL if none is. The caller releases what has
 * been read, also after a failure. */
json_t *files_json(const struct document *const files[DOCUMENT_KINDS]);
bool files_read(json_t *object, const struct document *files[DOCUMENT_KINDS]);

unsigned kind_named(const char *name); /* DOCUMENT_KINDS if none is. */
