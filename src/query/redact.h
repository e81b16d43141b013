/* Makes text fit to leave the site. Keys always go. If it is `anonymous`, so do names and GUIDs:
 * each has one stand-in wherever it occurs, in any letter case, and the stand-in owes nothing to
 * it. First teach it, then seal it, then use it. */
#pragma once

#include "redact_guids.h"

#include "sqlsm/query/session.h"

struct phrase {
    char *text, *stand_in;
};

struct redactor {
    bool anonymous;
    ARRAY(uint64_t) keys;
    struct guid_aliases guids;
    ARRAY(struct phrase) phrases;    /* Sorted, once sealed. */
    const struct cow_map *by_phrase; /* Its place, until they are sorted. */
    const struct cow_map *counts;    /* Of the stand-ins of each kind. */
    const struct cow_map *words;     /* Of policy files. */
};

/* These return the stand-in, which lasts as long as the redactor. A phrase keeps its first. A
 * number or a word such as "switch" is nobody's secret, and stands for itself. */
const char *redactor_teach(struct redactor *redactor, const char *phrase, const char *stand_in);
/* Its stand-in is `kind` and a number. */
const char *redactor_teach_kind(struct redactor *redactor, const char *phrase, const char *kind);
/* All that the database has ever held; see redact_learn.c. */
int redactor_learn(struct redactor *redactor, struct session *session);
void redactor_seal(struct redactor *redactor);
void redactor_free(struct redactor *redactor);

enum redaction {
    REDACT_MESSAGE, /* Our own words, around what has been taught. */
    REDACT_POLICY,  /* A user's words: only the keywords and numbers stay. */
};

NEVER_NULL char *redact(struct redactor *redactor, const char *text, enum redaction how);
