/* Reading one file whole. */
#pragma once

#include "sqlsm/base/document.h"

/* A new document with the file's text, owner and time; with no text if there is no such file; or
 * with an error. */
NEVER_NULL struct document *file_read(const char *path);
