/* What other subnet managers' options ask for and sqlsm lacks, where a site would notice the loss.
 * Names and values are those of OpenSM and of NVIDIA's OpenSM. */
#pragma once

#include "settings.h"

/* If the option is one that can ask for such a feature, records in `settings` whether this value
 * does. Warns and returns true if so. */
bool lost_features_see_option(struct settings *settings, const char *name, const char *value,
                              struct reader *reader);

/* The listed routing engines that cannot run: a warning for each, and whether another is left. */
void lost_features_warn_of_engines(const struct config *config);
bool lost_features_leave_an_engine(const struct config *config);
