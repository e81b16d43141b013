#include "parts.h"

#include "../computed.h"

static const char *const kind_names[SPELL_KINDS] = {
    [SPELL_USED] = "used",
    [SPELL_DEAD_END] = "dead end",
    [SPELL_UNKNOWN_LFT] = "unknown lft",
    [SPELL_OVERLOAD] = "overload",
    [SPELL_CABLE_DOWN] = "cable down",
    [SPELL_PORT_DOWN] = "port down",
    [SPELL_REROUTE] = "reroute",
    [SPELL_CUT_OFF] = "cut off",
    [SPELL_LACKS_KEY] = "lacks key",
    [SPELL_LOST_KEY] = "lost key",
    [SPELL_UNKNOWN_KEYS] = "unknown keys",
};

void job_insert(struct job *job, sqlite3_stmt *insert)
{
    if (job->rc == QUERY_OK)
        job->rc = computed_add_row(job->session, insert);
}

static void write_down(struct job *job, enum spell_kind kind, const struct spell *spell)
{
    int64_t values[] = {spell->at.node,   spell->at.port, spell->peer.node,
                        spell->peer.port, spell->pkey,    spell->since,
                        job->change,      spell->count,   spell->total};

    sqlite3_bind_text(job->insert_spell, 1, kind_names[kind], -1, SQLITE_STATIC);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        sqlite3_bind_int64(job->insert_spell, (int)i + 2, values[i]);
    job_insert(job, job->insert_spell);
}

void spell_follow(struct job *job, enum spell_kind kind, struct spell *spell,
                  const struct spell *now)
{
    if (spell->since && (!now || !port_ref_equal(spell->peer, now->peer))) {
        write_down(job, kind, spell);
        spell->since = 0;
    }
    if (now && (!spell->since || now->count > spell->count ||
                (now->count == spell->count && now->total > spell->total))) {
        int64_t since = spell->since ? spell->since : job->change;

        *spell = *now;
        spell->since = since;
    }
}

void spell_moment(struct job *job, enum spell_kind kind, struct spell within_change)
{
    within_change.since = job->change;
    write_down(job, kind, &within_change);
}
