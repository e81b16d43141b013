/* Files compiled into the programs by scripts/embed.sh. A list ends with a NULL name. */
#pragma once

struct embedded_file {
    const char *name; /* Without folder or extension. Lists are sorted by it. */
    const char *text;
};
