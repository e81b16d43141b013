/* How a person names a node, in the drain file and to smq alike. */
#pragma once

#include "sqlsm/base/util.h"

/* With or without 0x, in any letter case, and as ibnetdiscover ("S-0002c9...") and sysfs
 * ("0002:c903:...") show it. Without a prefix it needs all 16 digits. */
bool naming_parse_guid(const char *typed, uint64_t *guid);

/* A managed switch's name without its model: "rack2" for "MF0;rack2:MQM8700/U1", and "core:L07" for
 * "MF0;core:CS7500/L07/U1". False for any other name. The view known_nodes has the same rule. */
bool naming_shorten(const char *name, char *out, size_t size);

/* From the best match to none. Only the first heeds letter case. */
enum name_match {
    NAME_EXACT,
    NAME_WHOLE,
    NAME_HOST,       /* HOST of an adapter's "HOST DEVICE", or a switch's "MF0;HOST:MODEL/U1". */
    NAME_SHORT_HOST, /* That, up to a dot. */
    NAME_UNLIKE
};

/* `name` is a node's description, or its name in the node-name map. */
enum name_match naming_match(const char *typed, const char *name);

/* Whether two adapters' names, "HOST DEVICE", have one HOST. It may lack its domain in one. */
bool naming_same_host(const char *a, const char *b);
/* And differ in the rest. Two of one name, such as "localhost HCA-1", are on two hosts. */
bool naming_are_siblings(const char *a, const char *b);

/* For an index: whatever matches `name` has the key of one of its forms. `visit` gets each. */
uint64_t naming_key(const char *typed);
void naming_visit_keys(const char *name, void (*visit)(void *context, uint64_t key), void *context);
