/* <db>.keys: the M_Keys that ports may hold, which the database must never see. There is no file
 * until a key has been configured. On failure nothing changes, and the caller frees *error. */
#pragma once

#include "sqlsm/sm/sm.h"

int key_file_read(const char *db_file, struct m_key_ring *out, char **error);
struct m_key_ring key_ring_with(const struct m_key_ring *ring, uint64_t key); /* As its first. */
/* Puts `key` first in the ring, and on disk before it returns. */
int key_file_use(const char *db_file, struct m_key_ring *ring, uint64_t key, char **error);
/* Every present port holds `key`. Earlier keys stay, for ports that are away. */
int key_file_settle(const char *db_file, struct m_key_ring *ring, uint64_t key, char **error);
