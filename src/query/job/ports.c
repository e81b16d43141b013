#include "parts.h"

static bool belongs(const struct job *job, const struct job_port *port)
{
    return port->since <= job->change && job->change < port->until;
}

struct port_state job_port_now(const struct job *job, const struct job_port *port)
{
    struct port_state now = job->after.ports[job_port_index(job, port->ref)];

    now.active = now.active && now.lid && belongs(job, port);
    return now;
}

bool job_ports_mark(struct job *job)
{
    bool any = false;

    for_each_item (port, &job->ports) {
        struct port_state now = job_port_now(job, port), was = port->was;

        port->moves = now.active != was.active ||
                      (now.active && (now.lid != was.lid || now.lmc != was.lmc ||
                                      now.mbps != was.mbps || !port_ref_equal(now.peer, was.peer)));
        any |= port->moves;
    }
    return any;
}

void job_ports_settle(struct job *job)
{
    for_each_item (port, &job->ports) {
        struct port_state now = job_port_now(job, port);
        struct spell down = {.at = port->ref};
        /* A port that is retired or renamed while it is down has not come back. */
        bool is_down = !now.active && (port->down.since || (now.seen && belongs(job, port)));

        if (now.active && port->was.active && (port->moves || now.losses > port->was.losses))
            spell_moment(job, SPELL_PORT_DOWN, down);
        if (is_down || port->down.since)
            spell_follow(job, SPELL_PORT_DOWN, &port->down, is_down ? &down : NULL);
        port->was = now;
        port->moves = false;
    }
}
