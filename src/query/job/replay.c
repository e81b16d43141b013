#include "parts.h"

#include <string.h>

enum { MOST_NODES = 1 << 24, MOST_LMC = 7 };

/* The columns of job_rows.sql. */
enum { CHANGE, BEGINS, KIND, NODE, NUMBER, DATA, PEER_NODE, PEER_PORT, MBPS, LOSSES, LID, LMC };

static int damaged(struct job *job)
{
    return session_fail(job->session, QUERY_FAILED, "%s has a damaged row in its history",
                        job->session->db_file);
}

/* The first row has the highest id. */
static int take_shape(void *context, sqlite3_stmt *node, bool row)
{
    struct job *job = context;
    int64_t id = row ? sqlite3_column_int64(node, 0) : 0;

    if (!row)
        return QUERY_OK;
    if (id < 1 || id >= MOST_NODES)
        return damaged(job);
    if (!job->shapes) {
        job->node_limit = (uint32_t)id + 1;
        job->blocks_each =
            MIN((uint32_t)sqlite3_column_int(node, 3), UINT16_MAX) / IB_LFT_BLOCK + 1;
        job->shapes = xcalloc(job->node_limit, sizeof(*job->shapes));
    }
    job->shapes[id] = (struct shape){.n_ports = (uint8_t)sqlite3_column_int(node, 1),
                                     .is_switch = sqlite3_column_int(node, 2)};
    return QUERY_OK;
}

static bool has_port(const struct job *job, int64_t node, int64_t port)
{
    return node >= 0 && node < job->node_limit && port >= 0 && port <= job->shapes[node].n_ports;
}

static int lay_out(struct job *job)
{
    for (node_id id = 0; id < job->node_limit; id++) {
        struct shape *shape = &job->shapes[id];

        shape->first_port = job->n_ports;
        shape->first_block = job->n_blocks;
        job->n_ports += shape->n_ports + 1u;
        job->n_blocks += shape->is_switch ? job->blocks_each : 0;
    }
    for_each_item (port, &job->ports)
        if (!has_port(job, port->ref.node, port->ref.port))
            return damaged(job);
    return QUERY_OK;
}

static struct state state_new(const struct job *job)
{
    return (struct state){xcalloc(job->n_ports, sizeof(struct port_state)),
                          xcalloc(job->node_limit, sizeof(uint16_t)),
                          xcalloc(job->n_blocks + 1, IB_LFT_BLOCK),
                          xcalloc(job->n_blocks + 1, sizeof(bool))};
}

static void state_free(struct state *state)
{
    free(state->ports);
    free(state->lft_top);
    free(state->lft);
    free(state->block_known);
}

static void catch_up(struct job *job, const struct edit *edit)
{
    const struct shape *shape = &job->shapes[edit->node];
    uint32_t port = shape->first_port + edit->number, block = shape->first_block + edit->number;

    if (edit->kind == ROW_NODE) {
        job->before.lft_top[edit->node] = job->after.lft_top[edit->node];
    } else if (edit->kind == ROW_PORT) {
        job->before.ports[port] = job->after.ports[port];
    } else {
        memcpy(job->before.lft[block], job->after.lft[block], IB_LFT_BLOCK);
        job->before.block_known[block] = job->after.block_known[block];
    }
}

static int by_row(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct edit));
}

/* A change that replaces a row both ends and begins it. */
static void drop_repeated_edits(struct job *job)
{
    struct edit *edits = job->edits.items;
    size_t n = 1;

    if (job->edits.n == 0 || job->change == job->from)
        return;
    qsort(edits, job->edits.n, sizeof(*edits), by_row);
    for (size_t i = 1; i < job->edits.n; i++)
        if (by_row(&edits[n - 1], &edits[i]) != 0)
            edits[n++] = edits[i];
    job->edits.n = n;
}

static void end_change(struct job *job)
{
    bool of_adapters = false;

    drop_repeated_edits(job);
    for_each_item (edit, &job->edits)
        of_adapters |= !job->shapes[edit->node].is_switch;
    job->ports_moved = of_adapters && job_ports_mark(job);
    job_routes_follow(job);
    if (of_adapters)
        job_ports_settle(job);
    job_keys_follow(job);
    for_each_item (edit, &job->edits)
        catch_up(job, edit);
    job->edits.n = 0;
}

static bool read_port(const struct job *job, sqlite3_stmt *row, struct port_state *out)
{
    int64_t peer = sqlite3_column_int64(row, PEER_NODE), port = sqlite3_column_int(row, PEER_PORT);
    unsigned lid = (uint16_t)sqlite3_column_int(row, LID), lmc = sqlite3_column_int(row, LMC);

    if (!has_port(job, peer, port) || lmc > MOST_LMC)
        return false;
    /* Only the job's LIDs are in range, and no others are looked at. */
    bool in_range = lid + (1u << lmc) <= job->blocks_each * IB_LFT_BLOCK;

    *out = (struct port_state){.peer = {(node_id)peer, (uint8_t)port},
                               .mbps = (uint32_t)sqlite3_column_int(row, MBPS),
                               .losses = (uint32_t)sqlite3_column_int(row, LOSSES),
                               .lid = in_range ? (uint16_t)lid : 0,
                               .lmc = (uint8_t)lmc,
                               .seen = true,
                               .active = peer && sqlite3_column_int(row, DATA)};
    return true;
}

static void read_block(struct job *job, uint32_t block, sqlite3_stmt *row, bool begins)
{
    const void *data = begins ? sqlite3_column_blob(row, DATA) : NULL;
    bool known = data && sqlite3_column_bytes(row, DATA) == IB_LFT_BLOCK;

    job->after.block_known[block] = known;
    if (known)
        memcpy(job->after.lft[block], data, IB_LFT_BLOCK);
    else
        memset(job->after.lft[block], 0, IB_LFT_BLOCK);
}

static void read_keys(struct job *job, struct port_ref ref, sqlite3_stmt *row, bool begins)
{
    const uint8_t *table = begins ? sqlite3_column_blob(row, DATA) : NULL;

    job_keys_set(job, ref, table, (size_t)sqlite3_column_bytes(row, DATA));
}

static bool apply_row(struct job *job, sqlite3_stmt *row, struct edit edit)
{
    const struct shape *shape = &job->shapes[edit.node];
    bool begins = sqlite3_column_int(row, BEGINS);

    if (edit.kind == ROW_LFT ? !shape->is_switch || edit.number >= job->blocks_each
                             : edit.number > shape->n_ports)
        return false;
    switch (edit.kind) {
    case ROW_NODE:
        job->after.lft_top[edit.node] = begins ? (uint16_t)sqlite3_column_int(row, DATA) : 0;
        return true;
    case ROW_PORT:
        job->after.ports[shape->first_port + edit.number] = (struct port_state){0};
        return !begins || read_port(job, row, &job->after.ports[shape->first_port + edit.number]);
    case ROW_LFT:
        read_block(job, shape->first_block + edit.number, row, begins);
        return true;
    default:
        read_keys(job, (struct port_ref){edit.node, (uint8_t)edit.number}, row, begins);
        return true;
    }
}

static int take_row(void *context, sqlite3_stmt *row, bool is_row)
{
    struct job *job = context;

    if (!is_row)
        return QUERY_OK;
    int64_t change = sqlite3_column_int64(row, CHANGE), node = sqlite3_column_int64(row, NODE);
    struct edit edit = {sqlite3_column_int(row, KIND), (node_id)node,
                        (uint32_t)sqlite3_column_int(row, NUMBER)};

    if (change != job->change)
        end_change(job);
    job->change = change;
    if (!has_port(job, node, 0) || !apply_row(job, row, edit))
        return damaged(job);
    if (edit.kind != ROW_PKEYS)
        array_push(&job->edits, edit);
    return job->rc;
}

static int replay(struct job *job)
{
    job->before = state_new(job);
    job->after = state_new(job);
    job_routes_start(job);
    job_keys_start(job);
    job->change = job->from;
    int rc = query_named(job->session, "job_rows", &job->period, take_row, job);

    if (rc == QUERY_OK)
        end_change(job);
    job->change = job->to + 1;
    for_each_item (port, &job->ports)
        spell_follow(job, SPELL_PORT_DOWN, &port->down, NULL);
    job_routes_end(job);
    job_keys_end(job);
    state_free(&job->before);
    state_free(&job->after);
    return rc == QUERY_OK ? job->rc : rc;
}

int job_replay(struct job *job)
{
    int rc = query_named(job->session, "job_shapes", &job->period, take_shape, job);

    if (rc == QUERY_OK && (rc = lay_out(job)) == QUERY_OK)
        rc = query_prepare(job->session, "job",
                           "INSERT INTO job_spell VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                           &job->insert_spell);
    if (rc == QUERY_OK)
        rc = replay(job);
    sqlite3_finalize(job->insert_spell);
    array_free(&job->edits);
    free(job->shapes);
    return rc;
}
