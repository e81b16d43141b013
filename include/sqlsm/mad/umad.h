/* The transport on libibumad. Errors are in *error, for the caller to free. */
#pragma once

#include "sqlsm/mad/read_only.h"

/* SMPs go through `device`. So does all else, unless the adapter keeps its general services
 * interface (GSI, QP1) on another device: then gsi_device is not empty. */
struct local_port {
    char device[20];
    uint8_t number;
    uint64_t guid;
    char gsi_device[20];
    uint8_t gsi_number;
};

/* Finds the port with `guid`, or if that is 0 the best that can run an SM: `last_guid` if it is
 * there, else the first with a link, else the only one. It fails if `last_guid` is there but unfit.
 * Logs why it passed over the others, and opens nothing. */
int local_port_choose(uint64_t guid, uint64_t last_guid, struct local_port *out, char **error);

/* A process has one, and its descriptors stay open to the end. */
struct wire;

/* Registers our agents, then declares to the fabric that the port has an SM. */
int wire_open(const struct local_port *port, struct wire **out, char **error);
/* Registers for replies only and leaves issm alone, so it works beside any SM, on that SM's own
 * port too. Its transport is behind read_only_transport, and also carries the performance class. */
int wire_open_read_only(const struct local_port *port, enum read_only_exception exception,
                        struct wire **out, char **error);
void wire_resign(struct wire *wire); /* Takes wire_open's declaration back. */
void wire_free(struct wire *wire);   /* Accepts NULL. */

struct transport wire_transport(struct wire *wire);

/* One thread receives at a time; *out lasts until the next call. -EAGAIN means nothing came. */
int wire_receive(struct wire *wire, int wait_ms, struct mad *out);
