/* Any text is refused with a message, or gives a policy that reads back as itself. */
#include "support/config_files.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct config *load(const struct blob *text)
{
    char *error;
    const struct config *config =
        config_from_files((const char *[]){"conf", (const char *)text->bytes, NULL}, &error);

    assert(!config != !error);
    free(error);
    return config;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct blob *text = blob_new(data, size);
    const struct config *config = load(text);

    if (config) {
        const struct blob *policy = config->documents[DOCUMENT_OPTIONS]->text;
        const struct config *again = load(policy);

        assert(again && blob_equal(again->documents[DOCUMENT_OPTIONS]->text, policy));
        cow_release(again);
    }
    cow_release(config);
    cow_release(text);
    return 0;
}
