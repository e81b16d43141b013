/* The second layer of the policy: what commands have made, as rows. It applies after the files.
 * The subnet keeps it, plan/command.h alone changes it, and config_with_edits lays it over the
 * files. A row never changes once it is in a map. */
#pragma once

#include "sqlsm/base/cow.h"

enum { PARTITION_NAME_SIZE = 256 };

struct partition_settings {
    bool ipoib; /* False leaves it to the files. */
    bool has_sl;
    uint8_t sl;
    uint8_t mtu, rate; /* Of the IPoIB broadcast group, as wire codes; 0 if not given. */
};

/* A partition that a command has made, or one of the files' that a command has added to. */
struct partition_edit { /* Key: {0, key}. */
    struct cow cow;
    uint16_t key; /* The low 15 bits. */
    struct partition_settings settings;
    bool goes_with_last_member;
    char name[PARTITION_NAME_SIZE];
};

struct member_edit { /* Key: {port GUID, the partition's key}, which has a partition_edit. */
    struct cow cow;
    uint64_t guid;
    uint16_t key;
    uint8_t membership;
    uint32_t index0_rank; /* 0 unless it asks for index 0. Of a port's rows, the highest has it. */
};

/* The numbers are stored: add at the end. */
enum hardware_edit_kind {
    EDIT_DRAIN,
    EDIT_RETIRE, /* Waits until the hardware is missing, and goes with it. */
    EDIT_DISABLE,
    HARDWARE_EDIT_KINDS
};

struct hardware_edit { /* Key: hardware_edit_key. */
    struct cow cow;
    enum hardware_edit_kind kind;
    uint64_t node_guid;
    uint8_t port;              /* 0 is the whole node. */
    bool automatic;            /* The SM's own doing. */
    const struct blob *reason; /* Printable; never NULL. */
};

/* All zeroes is no edits. */
struct edits {
    const struct cow_map *partitions, *members, *hardware;
};

static inline struct cow_key hardware_edit_key(enum hardware_edit_kind kind, uint64_t node_guid,
                                               unsigned port)
{
    return (struct cow_key){node_guid, (uint64_t)kind << 8 | port};
}
NEVER_NULL struct hardware_edit *hardware_edit_new(void);

/* Each gives NULL if there is none. */
const struct partition_edit *edits_partition(const struct edits *edits, uint16_t key);
const struct member_edit *edits_member(const struct edits *edits, uint64_t guid, uint16_t key);
const struct hardware_edit *edits_hardware(const struct edits *edits, enum hardware_edit_kind kind,
                                           uint64_t node_guid, unsigned port);

bool edits_same(const struct edits *a, const struct edits *b); /* The very same maps. */
void edits_assign(struct edits *to, const struct edits *from); /* `from` may be NULL: no edits. */
