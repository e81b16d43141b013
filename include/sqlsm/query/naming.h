/* Finding the node that a person means. */
#pragma once

#include "sqlsm/query/session.h"

enum { NO_PORT = -1 };

struct named_node {
    uint64_t guid;
    char guid_text[19];
    struct label name;
    bool is_switch, is_missing;
    int n_ports;
    bool by_name;    /* Rather than by a GUID or a LID. */
    int port;        /* NO_PORT unless the name picks one. */
    bool port_typed; /* As /PORT, rather than implied by a LID or a port's GUID. */
};

/* One node, or the adapters of one host in the order of their names. The caller frees the list. */
struct named_nodes {
    ARRAY(struct named_node) list;
};

enum {
    NAMING_PAST_TOO = 1, /* Or else a retired node, or the last to have had that name. */
    NAMING_PRESENT = 2,  /* Leave out a host's missing adapters, unless all are missing. */
};

/* Takes a node or port GUID, a LID, a description, a mapped name or a host name, in any case, and
 * any of them followed by /PORT. A node that is present wins over a missing one of its name. */
int naming_find(struct session *session, const char *name, unsigned flags, struct named_nodes *out);
/* With NAMING_PRESENT, and a port is needed: `port` gives it, or if that is NULL the name must. */
int naming_find_ports(struct session *session, const char *name, const char *port,
                      struct named_nodes *out);
/* The named port, which must have a live cable. */
int naming_live_cable(struct session *session, const struct subnet *subnet,
                      const struct named_node *node, struct port_ref *out);

/* SQL's name_match(TYPED, NAME): the enum name_match, or NULL if they are unlike. And
 * same_host(NAME, NAME), which is 0 if either is NULL. */
void naming_add_function(struct session *session);
/* The views hold GUIDs in lower case, so a literal pasted in upper case would match no row. */
void naming_lower_guids(char *sql);
