#include "link_rate.h"

enum { NO_EXTENDED_SPEEDS = 30, WIDTH_2X = 16 };

/* One of the things that two ports agree on when their link trains. */
struct dimension {
    ib_field supported, enabled, active;
};

static const struct dimension width = {PI_WIDTH_SUPPORTED, PI_WIDTH_ENABLED, PI_WIDTH_ACTIVE},
                              speed = {PI_SPEED_SUPPORTED, PI_SPEED_ENABLED, PI_SPEED_ACTIVE},
                              speed_ext = {PI_SPEED_EXT_SUPPORTED, PI_SPEED_EXT_ENABLED,
                                           PI_SPEED_EXT_ACTIVE},
                              speed_ext2 = {PI_SPEED_EXT2_SUPPORTED, PI_SPEED_EXT2_ENABLED,
                                            PI_SPEED_EXT2_ACTIVE};

static const struct dimension *const dimensions[] = {&width, &speed, &speed_ext, &speed_ext2};

static unsigned all_of(const struct dimension *dimension)
{
    return (1u << IB_FIELD_WIDTH(dimension->enabled)) - 1;
}

/* Orders the best of some widths or speeds. 2x was added last, and has the highest bit. */
static unsigned rank(const struct dimension *dimension, uint64_t bits)
{
    if (dimension == &width)
        bits = (bits & 1) | (bits & WIDTH_2X ? 2 : 0) | (bits & 14) << 1;
    return bits ? 64 - (unsigned)__builtin_clzll(bits) : 0;
}

/* A link is left alone if it would fall below both what was asked for and what it can do: "1x or
 * 2x" must not take a 4x link that lacks 2x down to 1x, nor leave its ends nothing in common. */
static inline bool enable(const struct dimension *dimension, unsigned allowed,
                          const struct port *peer, uint8_t *wish)
{
    uint64_t own = ib_get(wish, dimension->supported);
    uint64_t shared = own & ib_get(peer->info, dimension->supported);

    if (allowed != all_of(dimension) &&
        rank(dimension, allowed & shared) < MIN(rank(dimension, allowed), rank(dimension, shared)))
        return false;
    if (allowed & own)
        ib_put(wish, dimension->enabled, allowed & own);
    return true;
}

bool link_rate_wish(const struct subnet *subnet, const struct options *options,
                    const struct node *node, unsigned port, uint8_t *wish)
{
    const struct port *peer = subnet_port(subnet, node->ports[port].cable.peer);
    const uint8_t *capabilities = node_end_port(node, port)->info;
    bool followed = enable(&width, options->force_link_width, peer, wish);

    followed &= enable(&speed, options->force_link_speed, peer, wish);
    if (!(ib_get(capabilities, PI_CAP_MASK) & IB_CAP_EXTENDED_SPEEDS))
        return followed;
    if (options->force_link_speed_ext == NO_EXTENDED_SPEEDS)
        ib_put(wish, PI_SPEED_EXT_ENABLED, 0);
    else
        followed &= enable(&speed_ext, options->force_link_speed_ext, peer, wish);
    if (options->force_link_speed_ext > NO_EXTENDED_SPEEDS &&
        (ib_cap_mask2(capabilities) & IB_CAP2_EXTENDED_SPEEDS2))
        enable(&speed_ext2, all_of(&speed_ext2), peer, wish);
    return followed;
}

/* All ones is the port's own code for whatever it supports, which any device understands. */
static void ask_for_all(const struct dimension *dimension, unsigned allowed, uint8_t *set)
{
    if (ib_get(set, dimension->enabled) && allowed == all_of(dimension))
        ib_put(set, dimension->enabled, allowed);
}

void link_rate_encode(const struct options *options, const struct port *port, const uint8_t *wish,
                      uint8_t *set)
{
    ask_for_all(&width, options->force_link_width, set);
    ask_for_all(&speed, options->force_link_speed, set);
    ask_for_all(&speed_ext, options->force_link_speed_ext, set);
    if (ib_get(port->info, PI_SPEED_EXT_ENABLED) && !ib_get(wish, PI_SPEED_EXT_ENABLED))
        ib_put(set, PI_SPEED_EXT_ENABLED, NO_EXTENDED_SPEEDS);
}

void link_rate_decode(uint8_t *set)
{
    if (ib_get(set, PI_SPEED_EXT_ENABLED) == NO_EXTENDED_SPEEDS)
        ib_put(set, PI_SPEED_EXT_ENABLED, 0);
    for (size_t i = 0; i < COUNT_OF(dimensions); i++)
        if (ib_get(set, dimensions[i]->enabled) == all_of(dimensions[i]))
            ib_put(set, dimensions[i]->enabled, ib_get(set, dimensions[i]->supported));
}

static uint64_t common(const struct port *a, const struct port *b, ib_field field)
{
    return ib_get(a->info, field) & ib_get(b->info, field);
}

/* It runs as fast as its ports are allowed to, and they could do more. */
static bool is_held_back(const struct port *port, const struct port *peer)
{
    bool restricted = false;

    for (size_t i = 0; i < COUNT_OF(dimensions); i++) {
        const struct dimension *dimension = dimensions[i];
        unsigned allowed = rank(dimension, common(port, peer, dimension->enabled));

        /* Under an extended speed, LinkSpeedActive means nothing. */
        if (dimension == &speed && ib_get(port->info, PI_SPEED_EXT_ACTIVE))
            continue;
        if (rank(dimension, ib_get(port->info, dimension->active)) < allowed)
            return false;
        restricted |= allowed < rank(dimension, common(port, peer, dimension->supported));
    }
    return restricted;
}

struct ib_link_rate link_enabled_rate(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = subnet_port(subnet, ref),
                      *peer = subnet_port(subnet, port->cable.peer);
    uint8_t best[IB_SMP_DATA_SIZE] = {0};

    for (size_t i = 0; i < COUNT_OF(dimensions); i++) {
        const struct dimension *dimension = dimensions[i];
        uint64_t allowed =
            common(port, peer, dimension->enabled) & common(port, peer, dimension->supported);

        for (uint64_t bit = 1; bit <= allowed; bit <<= 1)
            if ((allowed & bit) && rank(dimension, bit) == rank(dimension, allowed))
                ib_put(best, dimension->active, bit);
    }
    return ib_link_rate(best, node_end_port(subnet_node(subnet, ref.node), ref.port)->info);
}

void link_record_rate(struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = subnet_port(subnet, ref);
    const struct port *peer = subnet_port(subnet, port->cable.peer);
    struct cable cable = port->cable;
    unsigned mbps = node_link_rate(subnet_node(subnet, ref.node), ref.port).mbps;

    if (!cable.live || !peer || mbps == cable.best_mbps)
        return;
    if (mbps > cable.best_mbps || (mbps && is_held_back(port, peer))) {
        cable.best_mbps = mbps;
        subnet_set_cable(subnet, ref, cable);
    }
}
