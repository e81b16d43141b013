/* The files of tools/web/pages, which are built into the program. */
#include "routes.h"

#include <inttypes.h>
#include <string.h>

extern const struct embedded_file embedded_html[], embedded_js[], embedded_css[], embedded_svg[];

static const struct {
    const char *extension, *type;
    const struct embedded_file *files;
} kinds[] = {
    {".html", "text/html; charset=utf-8", embedded_html},
    {".js", "text/javascript; charset=utf-8", embedded_js},
    {".css", "text/css; charset=utf-8", embedded_css},
    {".svg", "image/svg+xml", embedded_svg},
};

static void send_file(const struct request *request, struct reply *reply, const char *type,
                      const char *text)
{
    char etag[sizeof("\"0123456789abcdef\"")];

    snprintf(etag, sizeof(etag), "\"%016" PRIx64 "\"", hash_bytes(0, text, strlen(text)));
    reply_type(reply, type);
    reply_header(reply, "ETag", "%s", etag);
    reply_header(reply, "Cache-Control", "private, no-cache");
    if (request->known_etag && strcmp(request->known_etag, etag) == 0)
        reply->head.status = STATUS_NOT_MODIFIED;
    else
        fputs(text, reply->body);
}

void pages_serve(const struct request *request, struct reply *reply)
{
    const char *name = *request->rest ? request->rest : "index.html";

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (const struct embedded_file *file = kinds[i].files; file->name; file++) {
            size_t length = strlen(file->name);

            if (strncmp(name, file->name, length) == 0 &&
                strcmp(name + length, kinds[i].extension) == 0) {
                send_file(request, reply, kinds[i].type, file->text);
                return;
            }
        }
    }
    reply_error(reply, STATUS_NOT_FOUND, "there is nothing at %s", request->path);
}
