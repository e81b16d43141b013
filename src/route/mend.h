/* What the parts of a repair share. A mend gives new exits to some switches in one column, and adds
 * them to the patch. Loads and valleys must be up to date, and stay so. */
#pragma once

#include "precedence.h"

/* Strains that differ by less than this factor count as the same. */
#define TOLERATED_STRAIN 1.05f

struct member {
    uint64_t visit; /* The rest is valid only if this is the mender's. */
    uint32_t flow;  /* Routes that passed through it before the mend. */
    uint16_t hops;  /* FAR until it has a route. */
    uint8_t old_port;
    bool in_region, carries_hosts;
};

struct mender {
    struct routes *routes;
    struct turns *turns; /* Under RULE_ACYCLIC. */
    uint32_t column;
    unsigned home;  /* The target's switch. */
    unsigned stuck; /* After a mend has failed: a switch that it left without a route. */
    /* The one that is being relieved, or NULL. A switch may then give up an exit that works. */
    const struct channel *slow;
    uint64_t visit;
    struct member *members;
    uint16_t *region, *batch;
    uint32_t n_region;
    uint8_t *pins; /* By switch: the only port that it may take in this mend, or 0. */
    places changed;
};

/* mend.c */

struct mender mender_new(struct routes *routes);
void mender_free(struct mender *m);
/* Under RULE_ACYCLIC, before the first mend. False if the turns in use hold a cycle. */
bool mender_gather_turns(struct mender *m);
/* Starts an empty region. It comes to hold the switches that are enlisted, and all upstream. */
void mend_begin(struct mender *m, uint32_t column);
void mend_enlist(struct mender *m, unsigned at);
/* Routes the region anew. If that fails, the column is left as it was. */
bool mend_region(struct mender *m);
/* Makes the region that of one switch, which comes first, and fills in the members' flows. */
void mend_trace(struct mender *m, unsigned at, uint32_t column);
/* After mend_trace: takes that switch's routes off a crowded channel, if it has another lawful
 * exit on whose way no strain would then exceed `ceiling`. */
void mend_divert(struct mender *m, const struct channel *crowded, float ceiling);
void mend_undo(struct mender *m, const struct move *moves, size_t n);

/* patch.c */

/* Returns whether the patch is now one that it once was: no mend was kept after an undone one. */
bool patch_undo_needless(struct mender *m);

/* relief.c */

/* Call it first: the mends for a slow channel go once it has closed or changed its rate. */
void relief_forget_changed_rates(struct routes *routes);
/* Whether the mends for an open channel are still of use: it is slow, or stands in for a twin. */
bool relief_lasts_for_slow(const struct routes *routes, unsigned at, unsigned port);
bool relief_lasts_for_crowded(const struct routes *routes, const struct channel *channel);
void relief_for_slow_channels(struct mender *m);
void relief_for_crowded_channels(struct mender *m);
