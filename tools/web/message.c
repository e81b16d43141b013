#include "message.h"

#include "sqlsm/base/text.h"

#include <event2/http.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(sizeof(struct reply_head) <= REPLY_BODY_AT, "the head lies before the body");

static char *decode(const char *text, bool plus_is_space, bool *good)
{
    size_t size = 0;
    char *decoded = evhttp_uridecode(text, plus_is_space, &size);

    *good &= decoded && strlen(decoded) == size;
    return decoded;
}

/* libevent's own parser refuses a name with no value, and passes over a NUL. */
bool request_parse_url(struct request *request, const char *path, const char *query)
{
    char *copy = xstrdup(query ? query : ""), *rest = copy;
    bool good = true;

    request->path = decode(path, false, &good);
    for (char *value; (value = strsep(&rest, "&"));) {
        const char *name = strsep(&value, "=");

        if (*name || value)
            array_push(&request->query, (struct field){decode(name, true, &good),
                                                       decode(value ? value : "", true, &good)});
    }
    free(copy);
    return good;
}

void request_free(struct request *request)
{
    for_each_item (field, &request->query) {
        free(field->name);
        free(field->value);
    }
    array_free(&request->query);
    free(request->path);
    free(request->body);
}

static bool is_listed(const char *const *list, const char *name)
{
    while (*list && strcmp(*list, name) != 0)
        list++;
    return *list;
}

json_t *request_object(const struct request *request, const char *const *known, struct reply *reply)
{
    json_error_t error;
    json_t *object = json_loadb(request->body ? request->body : "", request->body_size,
                                JSON_REJECT_DUPLICATES, &error);
    const char *name;
    json_t *value;
    bool good = true;

    if (!object)
        good = reply_error(reply, STATUS_BAD_REQUEST, "the body is not JSON: line %d: %s",
                           error.line, error.text);
    else if (!json_is_object(object))
        good = reply_error(reply, STATUS_BAD_REQUEST, "the body must be a JSON object");
    json_object_foreach(object, name, value)
    {
        if (good && !is_listed(known, name))
            good =
                reply_error(reply, STATUS_BAD_REQUEST, "the field \"%s\" is not supported", name);
    }
    if (good)
        return object;
    json_decref(object);
    return NULL;
}

static void start_over(struct reply *reply, int status)
{
    reply->head = (struct reply_head){.status = status, .type = JSON_TYPE};
    fflush(reply->body);
    clearerr(reply->body);
    if (ftruncate(fileno(reply->body), REPLY_BODY_AT) != 0)
        reply->head.status = STATUS_INTERNAL_ERROR;
    fseek(reply->body, REPLY_BODY_AT, SEEK_SET);
}

bool reply_open(struct reply *reply)
{
    int fd = memfd_create("reply", MFD_CLOEXEC);

    reply->body = fd < 0 ? NULL : fdopen(fd, "w+");
    if (reply->body)
        start_over(reply, STATUS_OK);
    else if (fd >= 0)
        close(fd);
    return reply->body;
}

void reply_close(struct reply *reply)
{
    if (reply->body)
        fclose(reply->body);
    reply->body = NULL;
}

bool reply_save(struct reply *reply)
{
    return fflush(reply->body) == 0 && !ferror(reply->body) &&
           pwrite(fileno(reply->body), &reply->head, sizeof(reply->head), 0) == sizeof(reply->head);
}

bool reply_load(struct reply *reply)
{
    return pread(fileno(reply->body), &reply->head, sizeof(reply->head), 0) ==
               sizeof(reply->head) &&
           reply->head.status;
}

void reply_type(struct reply *reply, const char *type)
{
    snprintf(reply->head.type, sizeof(reply->head.type), "%s", type);
}

void reply_header(struct reply *reply, const char *name, const char *format, ...)
{
    char *headers = reply->head.headers, value[sizeof(reply->head.headers)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(value, sizeof(value), format, arguments);
    va_end(arguments);
    if (strlen(headers) + strlen(name) + strlen(value) + sizeof(": \n") <= sizeof(value))
        text_append(headers, sizeof(value), "%s: %s\n", name, value);
}

void reply_encoded_header(struct reply *reply, const char *name, const char *text)
{
    char *encoded = evhttp_uriencode(text, -1, false);

    reply_header(reply, name, "%s", encoded);
    free(encoded);
}

void reply_json(struct reply *reply, json_t *value)
{
    json_dumpf(value, reply->body, JSON_COMPACT);
    json_decref(value);
}

bool reply_error(struct reply *reply, int status, const char *format, ...)
{
    char raw[4096], text[4 * sizeof(raw)] = "", *rest = raw;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        char *shown = printable(line, strlen(line));

        text_append(text, sizeof(text), "%s%s", shown, rest ? "\n" : "");
        free(shown);
    }
    start_over(reply, status);
    reply_json(reply, json_pack("{ss}", "error", text));
    return false;
}
