/* A fabric's cabling, as ibnetdiscover prints it and as ibsim loads it.
 *   (1) Every cable is at both of its ends, even if the file has it at one.
 *   (2) What the file does not say is 0 or "". ibsim's short form has no GUID, LID or rate. */
#pragma once

#include "sqlsm/base/cow.h"
#include "sqlsm/base/ib.h"

struct topology_file_port {
    const struct topology_file_node *peer; /* NULL if there is no cable. */
    uint8_t peer_port;
    uint8_t lanes;
    char speed[8]; /* "SDR" to "XDR", or "FDR10". */
    uint64_t guid; /* This, `lid` and `lmc` are for end ports. */
    uint16_t lid;
    uint8_t lmc;
    unsigned line;
};

struct topology_file_node {
    const char *id;          /* What the file's cables call it. No two have the same. */
    const char *description; /* From the comment; else the id. */
    uint64_t guid;           /* No two have the same, unless it is 0. */
    uint64_t system_guid;
    uint32_t vendor_id;
    uint16_t device_id;
    uint8_t type; /* enum ib_node_type */
    uint8_t n_ports;
    bool enhanced_port0;
    unsigned line;
    struct topology_file_port *ports; /* From 0 to n_ports; an adapter's port 0 is unused. */
};

struct topology_file {
    struct cow cow;
    size_t n_nodes;                         /* At least 1. */
    const struct topology_file_node *nodes; /* In the file's order. */
    uint64_t origin_port_guid;              /* Where ibnetdiscover ran. */
};

/* Free the result with cow_release. On failure it is NULL, and the caller frees *error, which names
 * the file, the line and the cause. */
const struct topology_file *topology_file_read(const char *path, char **error);
const struct topology_file *topology_file_parse(const char *path, const struct blob *text,
                                                char **error);
