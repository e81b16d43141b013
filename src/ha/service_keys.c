#include "service_keys.h"

#include "sqlsm/base/log.h"
#include "sqlsm/base/secret_file.h"
#include "sqlsm/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ID = IB_FIELD(0, 64), KEY_HIGH = IB_FIELD(0, 64), KEY_LOW = IB_FIELD(64, 64) };
enum { LINE_SIZE = 64, SPARE_KEYS = 1024 };

/* Each map holds a blob under {0, id}. */
struct service_keys {
    char *path;
    const struct cow_map *known;
    const struct cow_map *saved;
    const struct cow_map *at_last_pruning;
    const struct cow_map *in_last_snapshot;
    bool can_append; /* The file holds `saved`, and nothing else. */
};

struct text {
    ARRAY(char) bytes;
};

static void append(struct text *text, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        array_push(&text->bytes, ((const char *)bytes)[i]);
}

static void add(struct service_keys *keys, uint64_t id, const uint8_t *key)
{
    if (id && !cow_map_find(keys->known, (struct cow_key){0, id}))
        cow_map_put(&keys->known, (struct cow_key){0, id})->object =
            blob_new(key, SERVICE_KEY_SIZE);
}

static bool take_hex(const char **at, uint64_t *number)
{
    char digits[17] = "";

    if (strspn(*at, "0123456789abcdefABCDEF") < sizeof(digits) - 1)
        return false;
    memcpy(digits, *at, sizeof(digits) - 1);
    *at += sizeof(digits) - 1;
    *number = strtoull(digits, NULL, 16);
    return true;
}

/* Every digit must be there: a crash may have cut the last line short. */
static bool read_line(struct service_keys *keys, const char *line)
{
    uint64_t id, high, low;
    uint8_t key[SERVICE_KEY_SIZE] = {0};

    if (!take_hex(&line, &id) || *line++ != ' ' || !take_hex(&line, &high) ||
        !take_hex(&line, &low) || line[strspn(line, " \t\r\n")])
        return false;
    ib_put(key, KEY_HIGH, high);
    ib_put(key, KEY_LOW, low);
    add(keys, id, key);
    return true;
}

static int read_file(struct service_keys *keys)
{
    FILE *file = fopen(keys->path, "re");
    char *line = NULL;
    size_t room = 0;

    if (!file)
        return errno == ENOENT ? 0 : -errno;
    for (unsigned number = 1; getline(&line, &room, file) >= 0; number++)
        if (!read_line(keys, line))
            log_warn("%s:%u: the line is not an id and a ServiceKey, so it is skipped", keys->path,
                     number);
    int rc = !ferror(file) ? 0 : errno ? -errno : -EIO;

    free(line);
    fclose(file);
    return rc;
}

int service_keys_open(const char *db_file, struct service_keys **out, char **error)
{
    struct service_keys *keys = xcalloc(1, sizeof(*keys));

    keys->path = xasprintf("%s.service.keys", db_file);
    int rc = read_file(keys);

    if (rc != 0) {
        *error = xasprintf("cannot read %s: %s", keys->path, strerror(-rc));
        service_keys_close(keys);
        return rc;
    }
    keys->saved = cow_retain(keys->known);
    *out = keys;
    return 0;
}

void service_keys_close(struct service_keys *keys)
{
    cow_release(keys->known);
    cow_release(keys->saved);
    cow_release(keys->at_last_pruning);
    cow_release(keys->in_last_snapshot);
    free(keys->path);
    free(keys);
}

void service_keys_attach(struct service_keys *keys, const struct subnet **loaded)
{
    const struct cow_map *found = NULL;
    size_t n_missing = 0;

    for_each_entry (entry, (*loaded)->services) {
        const struct service *service = entry->object;
        struct cow_key id = {0, service->key_id};
        const struct blob *key = cow_map_get(keys->known, id);

        if (key)
            cow_replace(&cow_map_put(&found, id)->object, cow_retain(key));
        n_missing += service->has_service_key && !key;
    }
    if (n_missing)
        log_warn("%s lacks the ServiceKeys of %zu services; until one is registered again, only "
                 "its own port or a trusted requester can change it",
                 keys->path, n_missing);
    cow_replace(&keys->in_last_snapshot, found);
    if (!found)
        return;
    struct subnet *keyed = subnet_fork(*loaded);

    cow_replace(&keyed->service_keys, cow_retain(found));
    cow_replace(loaded, subnet_snapshot(keyed));
    cow_release(keyed);
}

static void learn_key(void *keys, const struct cow_entry *old, const struct cow_entry *new)
{
    (void)old;
    if (new)
        add(keys, new->key.low, ((const struct blob *)new->object)->bytes);
}

void service_keys_learn(struct service_keys *keys, const struct subnet *subnet)
{
    cow_map_diff(keys->in_last_snapshot, subnet->service_keys, learn_key, keys);
    cow_replace(&keys->in_last_snapshot, cow_retain(subnet->service_keys));
}

static void add_line(void *text, const struct cow_entry *old, const struct cow_entry *new)
{
    char line[LINE_SIZE];

    if (old)
        return;
    const uint8_t *key = ((const struct blob *)new->object)->bytes;

    snprintf(line, sizeof(line), "%016" PRIx64 " %016" PRIx64 "%016" PRIx64 "\n", new->key.low,
             ib_get(key, KEY_HIGH), ib_get(key, KEY_LOW));
    append(text, line, strlen(line));
}

static int write_all_but(struct service_keys *keys, const struct cow_map *left_out,
                         int (*write)(const char *path, const char *text))
{
    struct text text = {0};

    cow_map_diff(left_out, keys->known, add_line, &text);
    append(&text, "", 1);
    int rc = write(keys->path, text.bytes.items);

    array_free(&text.bytes);
    return rc;
}

int service_keys_save(struct service_keys *keys)
{
    int rc = 0;

    if (keys->saved == keys->known)
        return 0;
    if (!keys->can_append || write_all_but(keys, keys->saved, secret_file_append) != 0)
        rc = write_all_but(keys, NULL, secret_file_replace);
    keys->can_append = rc == 0;
    if (rc == 0)
        cow_replace(&keys->saved, cow_retain(keys->known));
    else
        log_error("cannot write %s: %s", keys->path, strerror(-rc));
    return rc;
}

/* A key that has come since the last pruning stays, as its row may be on its way. */
void service_keys_prune(struct service_keys *keys, struct store *store)
{
    const struct cow_map *named = NULL;
    size_t n_before = cow_map_count(keys->known);

    if (n_before < cow_map_count(keys->at_last_pruning) * 5 / 4 + SPARE_KEYS)
        return;
    if (store_service_key_ids(store, &named) == 0)
        for_each_entry (entry, keys->at_last_pruning)
            if (!cow_map_find(named, entry->key))
                cow_map_remove(&keys->known, entry->key);
    cow_release(named);
    cow_replace(&keys->at_last_pruning, cow_retain(keys->known));
    keys->can_append &= cow_map_count(keys->known) == n_before;
    service_keys_save(keys);
}

static void add_entry(void *list, const struct cow_entry *old, const struct cow_entry *new)
{
    uint8_t id[sizeof(uint64_t)] = {0};

    if (old)
        return;
    ib_put(id, ID, new->key.low);
    append(list, id, sizeof(id));
    append(list, ((const struct blob *)new->object)->bytes, SERVICE_KEY_SIZE);
}

const struct blob *service_keys_list_news(const struct service_keys *keys,
                                          const struct cow_map **listed)
{
    struct text news = {0};

    cow_map_diff(*listed, keys->known, add_entry, &news);
    cow_replace(listed, cow_retain(keys->known));
    const struct blob *list = news.bytes.n ? blob_new(news.bytes.items, news.bytes.n) : NULL;

    array_free(&news.bytes);
    return list;
}

int service_keys_take_list(struct service_keys *keys, const uint8_t *list, size_t size)
{
    for (size_t at = 0; at + SERVICE_KEYS_ENTRY_SIZE <= size; at += SERVICE_KEYS_ENTRY_SIZE)
        add(keys, ib_get(list + at, ID), list + at + sizeof(uint64_t));
    return service_keys_save(keys);
}
