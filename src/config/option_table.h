/* The one table of options, from which they are read, checked, written and documented. */
#pragma once

#include "reader.h"
#include "sqlsm/config/options.h"

#define DEFAULT_GUID2LID_FILE "/var/cache/opensm/guid2lid"
#define UNSET "(null)"

enum { OPTION_LINE_SIZE = 8192, N_SLS = 16, MOST_OPTIONS = 256 };

/* `A,A,...` or `A:B,A:B,...` */
struct number_list {
    unsigned n;
    struct {
        uint16_t first, second;
    } items[CC_TABLE_ENTRIES];
};

/* 0, -1 and an empty list leave the choice to the general options, and then to the defaults. */
struct qos_settings {
    unsigned max_vls;
    int high_limit;
    struct number_list vlarb_high, vlarb_low, sl2vl;
};

/* The options as given; a bundle. Those outside `options` are worked into it by settings_resolve.
 */
struct settings {
    struct cow cow;
    struct options options;
    bool no_partition_enforcement, use_original_extended_sa_rates_only;
    uint64_t unmet_requests;    /* See lost_features.c. */
    bool written[MOST_OPTIONS]; /* By row: in the file, or by a flag. */
    struct qos_settings qos, qos_for[QOS_PORT_KINDS];
    struct number_list cc_return_delay, cct;
    unsigned ccti_timer[N_SLS], ccti_increase[N_SLS], trigger_threshold[N_SLS], ccti_min[N_SLS];
};

enum option_type {
    TYPE_BOOL,
    TYPE_NUMBER,      /* unsigned or int, from min to max */
    TYPE_HEX,         /* Likewise, but written in hex. */
    TYPE_HEX64,       /* uint64_t */
    TYPE_ERROR_RATE,  /* double */
    TYPE_TEXT,        /* If min is set, it cannot be unset. */
    TYPE_GROUP,       /* Text: one of the system's groups. */
    TYPE_ADDRESS,     /* Text of the form ADDR:PORT. */
    TYPE_ENGINES,     /* Text: names with commas between them. */
    TYPE_ENFORCEMENT, /* enum part_enforce */
    TYPE_PORT_MASK,   /* 32 bytes */
    TYPE_SL2VL,       /* struct number_list, as are the next three */
    TYPE_VLARB,
    TYPE_DELAY,
    TYPE_DELAYS,
    TYPE_PER_SL, /* unsigned[N_SLS], up to max; each line sets one. */
};

enum option_scope {
    SCOPE_START,  /* This SM's own, and read only at start-up. */
    SCOPE_OWN,    /* This SM's own. */
    SCOPE_KEY,    /* Its value appears in no message. */
    SCOPE_POLICY, /* Part of DOCUMENT_OPTIONS. */
};

struct option_row {
    const char *name;
    size_t offset; /* In struct settings. */
    enum option_scope scope;
    enum option_type type;
    int64_t min, max;
    const char *initial, *help;
    const char *heading; /* Starts a section. */
};

/* An option of OpenSM's that does nothing here. */
struct idle_option {
    const char *name;
    const char *usual;  /* OpenSM's default. A path counts by its last part. */
    const char *reason; /* Completes "has no effect: ". */
};

extern const struct option_row option_rows[];
extern const size_t n_option_rows;
const struct option_row *option_find(const char *name);
/* The stored policy leaves such an option out while it has its default. A pair compares that text,
 * so its two sides can agree though one release does not know the option. */
bool option_is_stored_only_if_set(const struct option_row *row);
const struct idle_option *idle_option_find(const char *name);
bool idle_option_is_usual(const struct idle_option *option, const char *value);
const char *option_most_like(const char *name); /* NULL if none is close. */

/* Fails the reader if a key's line has been joined to this value, which messages would then show.
 */
bool option_value_is_alone(const char *value, struct reader *reader);
/* If the value is bad, fails the reader and leaves the option as it was. */
bool option_set(struct settings *settings, const struct option_row *row, const char *value,
                struct reader *reader);
void option_reset(struct settings *settings, const struct option_row *row);
/* The option as the lines of a file, and what it accepts as a phrase. */
void option_format(const struct settings *settings, const struct option_row *row,
                   char lines[OPTION_LINE_SIZE]);
void option_describe_values(const struct option_row *row, char phrase[OPTION_LINE_SIZE]);
