/* What every program answers to --version. */
#pragma once

/* One line on standard output: "PROGRAM 0.2.0 (schema 2, SQLite 3.40.1)". */
void version_print(const char *program);
