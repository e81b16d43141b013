/* A request and its reply, apart from the connection that carries them, so that a handler can run
 * in a worker process. */
#pragma once

#include "users.h"

#include "sqlsm/query/report.h"

#include <jansson.h>

enum http_status {
    STATUS_OK = 200,
    STATUS_NOT_MODIFIED = 304,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_CONFLICT = 409,
    STATUS_BAD_MEDIA_TYPE = 415,
    STATUS_UNPROCESSABLE = 422,
    STATUS_INTERNAL_ERROR = 500,
    STATUS_BAD_GATEWAY = 502,
    STATUS_UNAVAILABLE = 503,
    STATUS_TIMEOUT = 504,
};

#define JSON_TYPE "application/json"

struct field {
    char *name, *value;
};

struct request {
    const char *db_file;
    const struct catalogue *catalogue;
    const char *method;        /* HEAD is given as GET. */
    char *path;                /* Decoded. */
    const char *rest;          /* Of the path, after its route's prefix. */
    ARRAY(struct field) query; /* Decoded, and in order. */
    char *body;
    size_t body_size;
    const char *known_etag; /* If-None-Match, or NULL. */
    struct login login;
};

/* Takes the parts of a URL. False if either hides a NUL. `query` may be NULL. */
bool request_parse_url(struct request *request, const char *path, const char *query);
void request_free(struct request *request);

/* All of a reply but its body. It holds no pointer, since a worker passes it back as bytes. */
struct reply_head {
    int status;
    char type[64];
    char headers[8000]; /* Lines of `Name: value`. */
};

/* The body is in a file in memory, from REPLY_BODY_AT on, so that a large one is never copied. */
enum { REPLY_BODY_AT = 8192 };
struct reply {
    struct reply_head head;
    FILE *body;
};

typedef void handler(const struct request *request, struct reply *reply);

bool reply_open(struct reply *reply); /* 200, with JSON to come. False if descriptors ran out. */
void reply_close(struct reply *reply);
/* A worker saves the head in the file, and the server then loads it. False if that fails. */
bool reply_save(struct reply *reply);
bool reply_load(struct reply *reply);

void reply_type(struct reply *reply, const char *type);
/* The value is ours, and printable ASCII. A header that finds no room is left out. */
PRINTF_LIKE(3, 4) void reply_header(struct reply *reply, const char *name, const char *format, ...);
/* Likewise for any text, which is percent-encoded. */
void reply_encoded_header(struct reply *reply, const char *name, const char *text);
void reply_json(struct reply *reply, json_t *value); /* Takes the reference. */
/* Replaces what has been written with {"error": TEXT}. Returns false. */
PRINTF_LIKE(3, 4) bool reply_error(struct reply *reply, int status, const char *format, ...);

/* The body as a JSON object with none but the `known` fields, a list that ends with NULL. Or else
 * NULL, and the reply says why. */
json_t *request_object(const struct request *request, const char *const *known,
                       struct reply *reply);
