/* What a start changes on the end ports, judged by what they hold before and after. */
#pragma once

#include "sqlsm/subnet/subnet.h"

enum port_change_kind {
    CHANGE_LID,
    CHANGE_GID_PREFIX,
    CHANGE_KEY_GAINED, /* Also from limited to full membership. */
    CHANGE_KEY_LOST,   /* Also from full to limited. */
    CHANGE_KEY_MOVED,
    CHANGE_KINDS
};

struct port_change {
    enum port_change_kind kind;
    char *text; /* Names the port. */
};

struct port_changes {
    ARRAY(struct port_change) list;
    size_t counts[CHANGE_KINDS];
    size_t lids_assigned; /* To ports that had none. */
    bool disturbing;      /* A port that is in use loses something that a queue pair may name. */
};

struct port_changes port_changes_find(const struct subnet *before, const struct subnet *after);
void port_changes_free(struct port_changes *changes);

/* A switch's own port is left out: its state may mean nothing, and it runs no job. */
bool port_is_in_use(const struct subnet *subnet, struct port_ref end_port);
