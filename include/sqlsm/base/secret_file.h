/* Files of keys, which only their owner can read. Both calls return once the text would outlast a
 * power cut, with 0 or a negative errno. */
#pragma once

/* After a failure or a crash the file is as it was, or whole. */
int secret_file_replace(const char *path, const char *text);
/* To a file that exists. A failure or a crash may leave part of the text. */
int secret_file_append(const char *path, const char *text);
