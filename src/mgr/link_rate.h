/* The widths and speeds that the force_link_ options enable. Private to the link manager. */
#pragma once

#include "sqlsm/mgr/link.h"

/* Puts them into `wish`, the PortInfo wanted of a port with a live cable. Returns false if an
 * option is not followed, because that link cannot do what it asks. */
bool link_rate_wish(const struct subnet *subnet, const struct options *options,
                    const struct node *node, unsigned port, uint8_t *wish);
/* Turns the values in a Set into the special codes for "all" and "none" where those apply. */
void link_rate_encode(const struct options *options, const struct port *port, const uint8_t *wish,
                      uint8_t *set);
void link_rate_decode(uint8_t *set); /* The reverse, as a port does it. */
