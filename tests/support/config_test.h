/* For the tests of the file formats. */
#pragma once

#include "config_files.h"
#include "test.h"

#include <string.h>

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

/* `options` may name `text` as the file "f". */
static inline const struct config *load_with_file(const char *options, const char *text)
{
    char *error;
    const struct config *config =
        config_from_files((const char *[]){"conf", options, "f", text, NULL}, &error);

    if (!config)
        fail_msg("%s", error);
    return config;
}

static inline const char *document_error(const struct config *config, enum document_kind kind)
{
    const struct blob *error = config->documents[kind]->error;

    return error ? (const char *)error->bytes : "";
}

struct refusal {
    const char *text, *error;
};

static inline void assert_refusals(const char *options, enum document_kind kind,
                                   const struct refusal *refusals, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        const struct config *config = load_with_file(options, refusals[i].text);

        assert_contains(document_error(config, kind), refusals[i].error);
        assert_string_equal(config->documents[kind]->text->bytes, refusals[i].text);
        cow_release(config);
    }
}
