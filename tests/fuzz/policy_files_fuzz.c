/* The same text as a QoS policy, a drain file, a GUID list, a node-name map, an LFT dump and a
 * topology. */
#include "sqlsm/config/topology_file.h"
#include "support/config_files.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct blob *text = blob_new(data, size);
    const char *options = "qos TRUE\nqos_policy_file f\ndrain_file f\nroot_guid_file f\n"
                          "node_name_map_name f\nlfts_file f";
    const char *files[] = {"conf", options, "f", (const char *)text->bytes, NULL};
    const struct config *config = config_from_files(files, &(char *){NULL});
    struct qos_port port = {{1, IB_CA, true}, "node1", 1};
    struct qos_query query = {port, port, true, true, true, 0xffff, 1, 0x10001};

    assert(!config->qos_policy || qos_policy_level(config->qos_policy, &query)->sl <= 15);
    for (size_t i = 0; i < config->drain->n; i++)
        assert(!config->drain->entries[i].guid != !config->drain->entries[i].name);
    cow_release(config);

    char *error;
    const struct topology_file *topology = topology_file_parse("f", text, &error);

    assert(!topology != !error);
    free(error);
    cow_release(topology);
    cow_release(text);
    return 0;
}
