/* Notes of things that have happened, as against things that are so: repaired drift, and traps
 * about a link. Each lasts a day, and is written only while no round is half done. */
#pragma once

#include "../core.h"

NEVER_NULL struct notes *notes_new(void);
void notes_free(struct notes *notes);
void notes_reset(struct sm *sm);

/* At any time: it edits nothing, and a later step records it. */
void notes_take_link_fault(struct sm *sm, enum note_kind kind, struct port_ref ref);
/* In place of any earlier one of its kind there. The caller commits it. */
void notes_add(struct sm *sm, enum note_kind kind, struct port_ref ref, const char *text);
int64_t notes_step(struct sm *sm);
