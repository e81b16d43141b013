#include "../../src/ha/service_keys.h"
#include "sqlsm/base/text.h"
#include "support/test.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LINE_SIZE = 50, BATCH = 500, STORED_ID = 7 };

static void hear_of_keys(struct service_keys *keys, uint64_t first_id)
{
    uint8_t list[BATCH][SERVICE_KEYS_ENTRY_SIZE] = {{0}};

    for (unsigned i = 0; i < BATCH; i++)
        ib_put(list[i], IB_FIELD(0, 64), first_id + i);
    service_keys_take_list(keys, list[0], sizeof(list));
}

static const struct subnet *subnet_with_service(void)
{
    struct subnet *live = subnet_new();
    struct service *service = cow_new(sizeof(*service), NULL);

    service->has_service_key = true;
    service->key_id = STORED_ID;
    cow_map_put(&live->services, (struct cow_key){1, 1})->object = service;
    const struct subnet *snapshot = subnet_snapshot(live);

    cow_release(live);
    return snapshot;
}

static void the_file_stays_small_and_keeps_what_a_row_names(void **state)
{
    char folder[] = "/dev/shm/sqlsm-keys-XXXXXX", *error = NULL;
    struct store *store;
    struct service_keys *keys;
    struct stat file;
    const struct subnet *empty, *subnet = subnet_with_service();

    (void)state;
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    assert_int_equal(store_open("db", NULL, NULL, &store, &error), 0);
    assert_int_equal(store_load(store, &empty), 0);
    assert_int_equal(store_begin_term(store, 1), 0);
    assert_int_equal(
        store_commit(store, &(struct store_change){.subnet = subnet, .cause = "a service"}, 1), 0);
    assert_int_equal(service_keys_open("db", &keys, &error), 0);
    for (uint64_t id = 1; id < 20000; id += BATCH) {
        hear_of_keys(keys, id);
        service_keys_prune(keys, store);
    }
    service_keys_close(keys);
    assert_int_equal(stat("db.service.keys", &file), 0);
    assert_in_range(file.st_size / LINE_SIZE, BATCH, 4000);

    assert_int_equal(service_keys_open("db", &keys, &error), 0);
    service_keys_attach(keys, &subnet);
    assert_non_null(cow_map_get(subnet->service_keys, (struct cow_key){0, STORED_ID}));
    service_keys_close(keys);
    store_close(store);
    cow_release(subnet);
    cow_release(empty);
    assert_int_equal(system("rm db* && rmdir \"$(pwd)\""), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_file_stays_small_and_keeps_what_a_row_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
