/* What init scripts expect of a daemon. The working directory stays, since paths may be relative.
 */
#pragma once

/* Returns in a child with a session of its own. The parent waits, and exits with success once the
 * child calls process_detach with the result, or else with failure. Start no thread before. */
int process_fork(void);
void process_detach(int parent);

int pid_file_write(const char *path, char **error); /* The caller frees *error. */
