#include "key_file.h"

#include "sqlsm/base/secret_file.h"
#include "sqlsm/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool parse_line(const char *line, struct m_key_ring *ring)
{
    static const char prefix[] = "m_key ";
    const char *digits = line + strlen(prefix);
    char *end;

    if (strcmp(line, "changing") == 0) {
        ring->changing = true;
        return true;
    }
    if (strncmp(line, prefix, strlen(prefix)) != 0 || ring->n == M_KEY_RING_SIZE)
        return line[0] == '\0';
    ring->keys[ring->n++] = strtoull(digits, &end, 16);
    return end != digits && *end == '\0';
}

int key_file_read(const char *db_file, struct m_key_ring *out, char **error)
{
    char *path = xasprintf("%s.keys", db_file), line[64];
    FILE *file = fopen(path, "re");
    int rc = file || errno == ENOENT ? 0 : -errno;

    *out = (struct m_key_ring){0};
    *error = NULL;
    for (unsigned number = 1; file && rc == 0 && fgets(line, sizeof(line), file); number++) {
        line[strcspn(line, "\r\n")] = '\0';
        if (!parse_line(line, out)) {
            *error = xasprintf("%s:%u: expected `m_key 0x...`; mend the line, since ports may "
                               "still hold that key",
                               path, number);
            rc = -EINVAL;
        }
    }
    if (file && ferror(file))
        rc = errno ? -errno : -EIO;
    if (rc != 0 && !*error)
        *error = xasprintf("cannot read %s: %s", path, strerror(-rc));
    if (file)
        fclose(file);
    free(path);
    out->n = MAX(out->n, 1);
    return rc;
}

static int replace(const char *db_file, struct m_key_ring *ring, const struct m_key_ring *next,
                   char **error)
{
    char *path = xasprintf("%s.keys", db_file);
    char text[32 * (M_KEY_RING_SIZE + 1)] = "";
    int rc;

    for (unsigned i = 0; i < next->n; i++)
        text_append(text, sizeof(text), "m_key 0x%016" PRIx64 "\n", next->keys[i]);
    if (next->changing)
        text_append(text, sizeof(text), "changing\n");
    rc = secret_file_replace(path, text);
    if (rc == 0)
        *ring = *next;
    else
        *error = xasprintf("cannot write %s: %s", path, strerror(-rc));
    free(path);
    return rc;
}

struct m_key_ring key_ring_with(const struct m_key_ring *ring, uint64_t key)
{
    struct m_key_ring next = {.keys = {key}, .n = 1, .changing = true};

    if (ring->keys[0] == key)
        return *ring;
    /* A port whose key is 0 accepts any, so 0 is not worth remembering. */
    for (unsigned i = 0; i < ring->n && next.n < M_KEY_RING_SIZE; i++)
        if (ring->keys[i] != key && ring->keys[i] != 0)
            next.keys[next.n++] = ring->keys[i];
    return next;
}

int key_file_use(const char *db_file, struct m_key_ring *ring, uint64_t key, char **error)
{
    struct m_key_ring next = key_ring_with(ring, key);

    return ring->keys[0] == key ? 0 : replace(db_file, ring, &next, error);
}

int key_file_settle(const char *db_file, struct m_key_ring *ring, uint64_t key, char **error)
{
    struct m_key_ring next = *ring;

    next.changing = false;
    return ring->changing && ring->keys[0] == key ? replace(db_file, ring, &next, error) : 0;
}
