/* The address in an option, as ADDR:PORT or NAME:PORT. A name is looked up on a thread of its own,
 * since the subnet needs its manager most when the site's DNS is down. One thread makes every call.
 */
#pragma once

#include "sqlsm/base/util.h"

#include <netdb.h>

struct lookup;

/* Fails only on the form of the text. Both strings are copied. The caller frees *error. */
int lookup_new(const char *option, const char *text, struct lookup **out, char **error);
void lookup_free(struct lookup *lookup); /* Accepts NULL, and waits for no answer. */

/* Takes an answer that has come, and asks again every few seconds. Returns when to call it next. */
int64_t lookup_refresh(struct lookup *lookup, int64_t now_us);
void lookup_wait(struct lookup *lookup); /* Asks, and waits for the answer. */

/* Each address of the last good answer in turn, or NULL. It lasts until the next refresh. */
const struct addrinfo *lookup_next_address(struct lookup *lookup);
const char *lookup_text(const struct lookup *lookup);
