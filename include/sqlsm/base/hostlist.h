/* Slurm's host lists, such as `login,node[01-18,40],rack[1-2]n[1-4]`. */
#pragma once

#include "sqlsm/base/util.h"

enum { HOSTLIST_MOST_NAMES = 65536, HOSTLIST_LONGEST_NAME = 255 };

/* All zeroes is an empty list. */
struct hostlist {
    ARRAY(char *) names;
};

/* Adds the names in the order given, repeats too. Commas and white space part them, and a range is
 * padded with zeroes to the width of its first number. Returns NULL, or why the text is no host
 * list; nothing is then added. */
const char *hostlist_expand(const char *text, struct hostlist *out);
void hostlist_free(struct hostlist *list);
