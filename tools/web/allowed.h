/* What of smq and smctl can be reached over HTTP. */
#pragma once

#include <stdbool.h>

bool allowed_report(const char *report);
bool allowed_option(const char *option);
bool allowed_flag(const char *flag); /* An option that takes no value. */
bool allowed_command(const char *verb);
