/* <db>.service.keys: the ServiceKeys, which the database must never see. A service's row names its
 * key by an id.
 *   (1) An id never gets another key. So keys are only added, from any source and in any order,
 *       and a file that is older or newer than the database gives no service a wrong key.
 *   (2) A key is on the disk, and sent to the standby, before the row that names it.
 *   (3) There is no file until a service has had a key. */
#pragma once

#include "sqlsm/store/store.h"

struct service_keys;

/* A bad line is skipped with a warning. If the file cannot be read, the caller frees *error. */
int service_keys_open(const char *db_file, struct service_keys **out, char **error);
void service_keys_close(struct service_keys *keys);

/* Replaces a snapshot that has just been loaded by one that has its services' keys. */
void service_keys_attach(struct service_keys *keys, const struct subnet **loaded);
/* Costs what differs from the snapshot last learned from, or attached to. */
void service_keys_learn(struct service_keys *keys, const struct subnet *subnet);
/* Writes what is new. A failure is logged, and the next call catches up. */
int service_keys_save(struct service_keys *keys);
/* Drops old keys that no row names, once there are many. The store must be up to date. */
void service_keys_prune(struct service_keys *keys, struct store *store);

/* For the partner, a list holds big-endian ids, each followed by its key. */
enum { SERVICE_KEYS_ENTRY_SIZE = sizeof(uint64_t) + SERVICE_KEY_SIZE };
/* Those that *listed lacks, which is then brought up to date; or NULL. The caller releases both. */
const struct blob *service_keys_list_news(const struct service_keys *keys,
                                          const struct cow_map **listed);
/* Adds them, and ends as service_keys_save. */
int service_keys_take_list(struct service_keys *keys, const uint8_t *list, size_t size);
