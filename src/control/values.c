#include "values.h"

#include "sqlsm/base/naming.h"
#include "sqlsm/base/text.h"
#include "sqlsm/control/message.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

struct blob *line_of(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);

    if (!text) /* Out of memory, as every text in it is valid. */
        abort();
    size_t size = strlen(text);
    struct blob *line = blob_new(text, size + 1);

    line->bytes[size] = '\n';
    free(text);
    json_decref(value);
    return line;
}

json_t *control_text_json(const char *text)
{
    size_t room = 4 * strlen(text) + 5;
    char *printable = xcalloc(1, room);

    text_printable(printable, room, text, strlen(text));
    json_t *value = json_string(printable);

    free(printable);
    return value;
}

json_t *guid_json(uint64_t guid)
{
    return guid ? json_sprintf("0x%016" PRIx64, guid) : NULL;
}

bool guid_read(const char *text, uint64_t *out)
{
    *out = 0;
    return !text || naming_parse_guid(text, out);
}

json_t *bytes_json(const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    char *text = xcalloc(size / 3 + 2, 4);
    json_t *value = json_stringn_nocheck(text, EVP_EncodeBlock((uint8_t *)text, bytes, (int)size));

    free(text);
    return value;
}

bool bytes_read(const char *text, const struct blob **out)
{
    if (!text)
        return true;
    size_t length = strlen(text), digits = strcspn(text, "= \t\r\n");
    size_t padding = strspn(text + digits, "=");

    if (length % 4 || padding > 2 || digits + padding != length)
        return false;
    uint8_t *bytes = xcalloc(length / 4 + 1, 3);
    bool good = EVP_DecodeBlock(bytes, (const uint8_t *)text, (int)length) == (int)(length / 4 * 3);

    if (good)
        cow_replace(out, blob_new(bytes, length / 4 * 3 - padding));
    free(bytes);
    return good;
}

static json_t *blob_json(const struct blob *blob)
{
    return blob ? bytes_json(blob->bytes, blob->size) : NULL;
}

json_t *files_json(const struct document *const files[DOCUMENT_KINDS])
{
    json_t *object = NULL;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct document *file = files[kind];

        if (!file)
            continue;
        object = object ? object : json_object();
        json_object_set_new(object, document_kind_name(kind),
                            json_pack("{so* so* so* sI sI sI sI}", "path", blob_json(file->path),
                                      "text", blob_json(file->text), "error",
                                      blob_json(file->error), "owner", (json_int_t)file->owner_uid,
                                      "modified", (json_int_t)file->modified_at_ms, "loaded",
                                      (json_int_t)file->loaded_at_ms, "loaded_by",
                                      (json_int_t)file->loaded_by_uid));
    }
    return object;
}

static bool file_read(json_t *value, const struct document **out)
{
    const char *path = "", *text = NULL, *error = NULL;
    json_int_t owner, modified, loaded, loaded_by;

    if (json_unpack(value, "{s?s s?s s?s sI sI sI sI !}", "path", &path, "text", &text, "error",
                    &error, "owner", &owner, "modified", &modified, "loaded", &loaded, "loaded_by",
                    &loaded_by) != 0)
        return false;
    struct document *file = document_new();

    file->owner_uid = owner;
    file->modified_at_ms = modified;
    file->loaded_at_ms = loaded;
    file->loaded_by_uid = loaded_by;
    cow_replace(out, file);
    return bytes_read(path, &file->path) && bytes_read(text, &file->text) &&
           bytes_read(error, &file->error);
}

unsigned kind_named(const char *name)
{
    unsigned kind = 0;

    while (kind < DOCUMENT_KINDS && strcmp(name, document_kind_name(kind)) != 0)
        kind++;
    return kind;
}

bool files_read(json_t *object, const struct document *files[DOCUMENT_KINDS])
{
    size_t n = 0;

    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        json_t *value = json_object_get(object, document_kind_name(kind));

        n += value && file_read(value, &files[kind]);
    }
    return !object || (json_is_object(object) && n == json_object_size(object));
}
