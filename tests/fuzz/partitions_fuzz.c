/* Whatever the file says, the two lookups agree, and the SM is full in the default partition. */
#include "support/config_files.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_port(const struct partition_rules *rules, struct partition_port port)
{
    struct partition_grant *grants = xcalloc(rules->n, sizeof(*grants));
    size_t n = partition_grants(rules, port, grants), next = 0;

    assert(n > 0 && grants[0].partition == 0);
    assert(!port.is_self || grants[0].membership >= MEMBER_FULL);
    for (size_t i = 0; i < rules->n; i++) {
        bool granted = next < n && grants[next].partition == i;
        enum membership membership = granted ? grants[next++].membership : MEMBER_NONE;

        assert(partition_membership(rules, i, port) == membership);
    }
    free(grants);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct blob *text = blob_new(data, size);
    const char *files[] = {"conf", "partition_config_file f\nqos TRUE\nallow_both_pkeys TRUE", "f",
                           (const char *)text->bytes, NULL};
    const struct config *config = config_from_files(files, &(char *){NULL});
    const struct partition_rules *rules = config->partitions;

    check_port(rules, (struct partition_port){1, IB_SWITCH, true});
    for (size_t i = 0; i < rules->n_listings; i++)
        check_port(rules, (struct partition_port){rules->listings[i].guid, IB_CA, false});
    cow_release(config);
    cow_release(text);
    return 0;
}
