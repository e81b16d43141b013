/* What is wrong with a subnet that another SM manages, as far as one reading shows. It is pure. */
#pragma once

#include "sqlsm/subnet/subnet.h"

struct finding {
    enum note_kind kind;
    struct port_ref port; /* Node 0 for the subnet as a whole. */
    uint64_t witness;     /* With the two above, tells it from another in the next reading. */
    uint64_t pairs;       /* Of hosts, for NOTE_UNREACHABLE. */
    char *text;
};

struct findings {
    struct finding *items;
    size_t n, capacity;
};

/* Adds to `findings`. The subnet has been through observed_interpret. */
void findings_search(const struct subnet *subnet, struct findings *findings);
PRINTF_LIKE(5, 6)
void findings_add(struct findings *findings, enum note_kind kind, struct port_ref port,
                  uint64_t witness, const char *format, ...);
void findings_free(struct findings *findings);
