/* A copy-on-write object that owns the strings and arrays that it points to. Fill it in before
 * sharing it; one cow_release then frees them all. */
#pragma once

#include "sqlsm/base/cow.h"

NEVER_NULL void *bundle_new(size_t size);
void bundle_hold(void *bundle, const void *object); /* Takes over the caller's reference. */
NEVER_NULL void *bundle_copy(void *bundle, const void *bytes, size_t size);
NEVER_NULL const char *bundle_string(void *bundle, const char *text);
#define bundle_array(bundle, array)                                                                \
    bundle_copy(bundle, (array)->items, (array)->n * sizeof(*(array)->items))
