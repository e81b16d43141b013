#include "allowed.h"

#include "sqlsm/base/util.h"

#include <string.h>

/* Nothing that reads or writes a file, or that never ends, belongs in these lists: not `backup`,
 * `bundle` or `verify`, and not --partitions or --follow. */
static const char *const reports[] = {
    "balance",   "cable",      "cc",        "census",     "changes", "diff",      "errors",
    "faults",    "find",       "group",     "host",       "job",     "layout",    "links",
    "log",       "managers",   "mcast",     "members",    "metrics", "moment",    "node",
    "nodes",     "overview",   "partition", "partitions", "path",    "peers",     "pkeys",
    "ports",     "problems",   "pulse",     "readings",   "rises",   "schema",    "show",
    "sl2vl",     "status",     "switch",    "timeline",   "traffic", "ufm_guids", "ufm_pkeys",
    "ufm_ports", "ufm_smconf", "whatif",    "wiring",
};

static const char *const options[] = {
    "cut", "drain", "engine", "from", "limit", "remove", "since", "to",
};

static const char *const flags[] = {"oneline", "pairs"};

/* Not `reload`, `apply` or `pull`, which use this host's files, nor `handover`. */
static const char *const commands[] = {"partition", "drain",  "undrain", "retire",
                                       "disable",   "enable", "revert",  "sweep"};

static bool is_among(const char *const *list, size_t n, const char *name)
{
    while (n && strcmp(list[n - 1], name) != 0)
        n--;
    return n;
}

bool allowed_report(const char *report)
{
    return is_among(reports, COUNT_OF(reports), report);
}

bool allowed_option(const char *option)
{
    return is_among(options, COUNT_OF(options), option);
}

bool allowed_flag(const char *flag)
{
    return is_among(flags, COUNT_OF(flags), flag);
}

bool allowed_command(const char *verb)
{
    return is_among(commands, COUNT_OF(commands), verb);
}
