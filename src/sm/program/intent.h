/* The stored intent to write: what a successor must treat as unknown. */
#pragma once

#include "sqlsm/mgr/outbox.h"

enum { INTENT_NOTED = 1, INTENT_SENT = 2, INTENT_ANSWERED = 4 };

/* Marks as dirty what each write will change, and sets INTENT_NOTED in `progress` where that was
 * certain before. Returns whether it noted anything. */
bool intent_note(struct subnet *subnet, struct outbox *out, uint8_t *progress);
/* Whether a successor that loaded `subnet` would trust something that `outbox` changes. */
bool intent_is_missing(const struct subnet *subnet, const void *outbox);
/* Takes back the note for a write that was never sent. */
void intent_withdraw(struct subnet *subnet, const struct write *write);
/* Whether Sets may have been under way when these rows were stored. */
bool intent_is_open(const struct subnet *subnet);
