/* Fabrics as they are really built, and what happens to them. */
#pragma once

#include "support/network.h"

/* A two-level tree like a production cluster's: leaves of 16 to 19 hosts, with two cables to each
 * of 9 spines. A leaf in three lacks a spine, and one in five a cable. */
void uneven_tree(struct network *net, unsigned leaves);

/* Rail-optimised: each unit has RAILS leaves, in no order of GUID, and adapter r of each of its
 * servers is on leaf r. `hosts` lists the adapters server by server, so a shift by a multiple of
 * RAILS keeps all traffic within its rail. A leaf has two cables to each spine, and as many as a
 * full unit has servers. With `gaps`, units lack up to two servers, and one leaf in five a cable.
 */
enum { RAILS = 8 };
void uneven_rails(struct network *net, unsigned units, unsigned servers, bool gaps);
/* The same on three levels: in a pod of `units` each rail has spines of its own, and cores join all
 * those. With `gaps`, units lack up to two servers, and one cable to the cores in 100 is missing.
 */
void uneven_rail_pods(struct network *net, unsigned pods, unsigned units, unsigned servers,
                      bool gaps);

/* Routes 9 leaves of 8 hosts under 8 spines, retires a spine, and adds a leaf. */
void uneven_grow_after_retiring(struct network *net);

bool uneven_has_twin(const struct network *net, struct port_ref end); /* A parallel cable. */
