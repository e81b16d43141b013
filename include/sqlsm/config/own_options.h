/* What an options file says that the database does not hold: the options that are not policy. */
#pragma once

#include "sqlsm/base/util.h"

struct own_option {
    const char *name;
    char *value;
    bool is_sites_text; /* A path, an address or the like, other than the default. */
};

struct own_options {
    ARRAY(struct own_option) written; /* Those that the file sets, keys aside. */
    ARRAY(uint64_t) keys;             /* For keeping them out of other text. */
};

/* Returns false if the file cannot be read, or has a fault. It logs nothing. */
bool own_options_read(const char *path, struct own_options *out);
void own_options_free(struct own_options *options);
