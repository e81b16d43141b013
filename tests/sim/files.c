/* An SM's configuration files, which are held in memory, and its database, which is not. */
#include "sim/process.h"

#include "sqlsm/store/reader.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OPTIONS_FILE "/etc/sqlsm.conf"

static struct sim_file *find_file(const struct sim_sm *sm, const char *path)
{
    for_each_item (file, &sm->files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

void sim_set_file(struct sim_sm *sm, const char *path, const char *text)
{
    if (!find_file(sm, path))
        array_push(&sm->files, (struct sim_file){.path = xstrdup(path)});
    struct sim_file *file = find_file(sm, path);

    free(file->text);
    file->text = text ? xstrdup(text) : NULL;
    file->modified_at_ms = sim_now_at_ms(sm->sim);
}

void sim_set_options(struct sim_sm *sm, const char *text)
{
    if (!text)
        text = "";
    char *whole = xasprintf(
        "%s\n%s", text,
        strstr(text, "partition_config_file") ? "" : "partition_config_file " SIM_PARTITIONS "\n");

    sim_set_file(sm, OPTIONS_FILE, whole);
    free(whole);
}

void sim_set_partitions(struct sim_sm *sm, const char *text)
{
    sim_set_file(sm, SIM_PARTITIONS, text);
}

static struct document *read_file(void *context, const char *path)
{
    const struct sim_file *file = find_file(context, path);
    struct document *document = document_new();

    if (file && file->text) {
        document->text = blob_new(file->text, strlen(file->text));
        document->owner_uid = 0;
        document->modified_at_ms = file->modified_at_ms;
    }
    return document;
}

const struct config *sim_load_config(struct sim_sm *sm, char **error)
{
    /* The harness is the connection, so nothing opens these. */
    static const struct config_override paired[] = {
        {"ha_listen", "127.0.0.1:7001", "ha_listen"},
        {"ha_peer", "127.0.0.1:7002", "ha_peer"},
        {"ha_key_file", "/etc/ha.key", "ha_key_file"},
    };

    return config_load(&(struct config_source){.file = OPTIONS_FILE,
                                               .overrides = paired,
                                               .n_overrides = sm->partner ? COUNT_OF(paired) : 0,
                                               .now_at_ms = sim_now_at_ms(sm->sim),
                                               .read = read_file,
                                               .read_context = sm},
                       error);
}

static void remove_files(const struct sim_sm *sm, const char *const *suffixes, size_t n)
{
    if (sm->life != SIM_DEAD)
        sim_fail(sm->sim, "%s is in use", sm->db_path);
    for (size_t i = 0; i < n; i++) {
        char *path = xasprintf("%s%s", sm->db_path, suffixes[i]);

        unlink(path);
        free(path);
    }
}

void sim_remove_database(struct sim_sm *sm)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", ".seq", ".status"};

    remove_files(sm, suffixes, COUNT_OF(suffixes));
}

struct store_reader *sim_open_reader(struct sim_sm *sm)
{
    struct store_reader *reader;
    char *error;

    if (store_reader_open(sm->db_path, &reader, &error) != 0)
        sim_fail(sm->sim, "%s", error);
    return reader;
}

struct store_reader *sim_borrow_reader(struct sim_sm *sm)
{
    struct store_reader *reader = sm->reader;
    int moved = 0;

    if (reader)
        sqlite3_file_control(store_reader_db(reader), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        sim_drop_reader(sm);
    sm->reader = NULL;
    return reader && !moved ? reader : sim_open_reader(sm);
}

void sim_return_reader(struct sim_sm *sm, struct store_reader *reader)
{
    store_reader_release(reader);
    sm->reader = reader;
    if (sm->life == SIM_DEAD)
        sim_drop_reader(sm);
}

void sim_drop_reader(struct sim_sm *sm)
{
    store_reader_close(sm->reader);
    sm->reader = NULL;
}

void sim_back_up(struct sim_sm *sm, const char *name)
{
    struct store_reader *reader = sim_open_reader(sm);
    char *path = xasprintf("%s/%s", sm->sim->directory, name);

    if (store_reader_backup(reader, path) != 0)
        sim_fail(sm->sim, "%s", store_reader_error(reader));
    store_reader_close(reader);
    free(path);
}

void sim_restore(struct sim_sm *sm, const char *name)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    char *path = xasprintf("%s/%s", sm->sim->directory, name), buffer[BUFSIZ];

    remove_files(sm, suffixes, COUNT_OF(suffixes));
    FILE *from = fopen(path, "rb"), *to = fopen(sm->db_path, "wb");

    if (!from || !to)
        sim_fail(sm->sim, "cannot copy %s to %s", path, sm->db_path);
    for (size_t n; (n = fread(buffer, 1, sizeof(buffer), from));)
        fwrite(buffer, 1, n, to);
    fclose(from);
    fclose(to);
    free(path);
}
