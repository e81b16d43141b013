#pragma once

#include "sqlsm/store/store.h"

/* A hash of every row, history included. It reads the whole file, or fails the test. */
uint64_t store_digest(struct store *store);
