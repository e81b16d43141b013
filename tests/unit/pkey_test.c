#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/pkey.h"
#include "support/planning.h"

#include <stdio.h>
#include <string.h>

#define EVERYONE "Default=0x7fff: ALL=full;"

/* A host on a switch that can enforce; the SM is on the switch. */
static const struct port_ref host = {1, 1}, self = {2, 0}, facing = {2, 1};
static struct subnet *subnet;
static const char *options;
static char logged[8192];
static unsigned enforcement;

static void remember_line(void *context, enum log_level level, const void *site, const char *line)
{
    (void)context, (void)level, (void)site;
    text_append(logged, sizeof(logged), "%s\n", line);
}

static int set_up(void **state)
{
    (void)state;
    subnet = subnet_new();
    options = "allow_both_pkeys TRUE";
    planning_add_node(subnet, IB_CA, 1);
    uint8_t *info = subnet_edit_node(subnet, planning_add_node(subnet, IB_SWITCH, 2))->switch_info;

    ib_put(info, SI_ENFORCEMENT_CAP, 32);
    ib_put(info, SI_CAN_ENFORCE_IN, 1);
    ib_put(info, SI_CAN_ENFORCE_OUT, 1);
    subnet_connect(subnet, host, facing);
    memcpy(subnet_edit_node(subnet, host.node)->description, "node17", sizeof("node17"));
    log_set_sink(remember_line, NULL);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cow_release(subnet);
    return 0;
}

static void set_capacity(unsigned capacity)
{
    ib_put(subnet_edit_node(subnet, host.node)->info, NI_PARTITION_CAP, capacity);
}

/* As if the host's table had just been read, with these keys from index 0. */
static void host_holds(const char *keys)
{
    uint8_t blocks[2][IB_SMP_DATA_SIZE] = {0};
    char *end;

    for (size_t i = 0; *keys; i++, keys = end)
        ib_put(blocks[0] + 2 * i, IB_FIELD(0, 16), strtoul(keys, &end, 16));
    for (uint32_t block = 0; block < 2; block++)
        table_put(subnet_edit_table(subnet, host, TABLE_PKEY, 2), block, blocks[block],
                  BLOCK_KNOWN);
}

/* Returns how many Sets it took. */
static size_t load(const char *partitions)
{
    const struct config *config = planning_config(options, partitions);
    struct outbox out = {0};

    logged[0] = '\0';
    pkey_sync_partitions(subnet, config);
    pkey_check_guids(subnet, config);
    pkey_decide(subnet, config, host, self, 1);
    pkey_decide(subnet, config, self, self, 1);
    for_each_node (node, subnet)
        pkey_plan(subnet, config, node, &out);
    enforcement = pkey_enforcement(subnet, config, facing);
    cow_release(config);
    return planning_confirm(subnet, &out, TABLE_PKEY);
}

static unsigned entry_at(struct port_ref ref, unsigned index)
{
    const struct table *table = subnet_port(subnet, ref)->tables[TABLE_PKEY];

    return table_certain(table, index / IB_PKEY_BLOCK)
               ? ib_get(table->bytes + 2 * index, IB_FIELD(0, 16))
               : 0;
}

static const char *keys_of(struct port_ref ref)
{
    static char text[512];
    unsigned n = 64;

    while (n > 0 && !entry_at(ref, n - 1))
        n--;
    text[0] = '\0';
    for (unsigned i = 0; i < n; i++)
        text_append(text, sizeof(text), "%s%x", i ? " " : "", entry_at(ref, i));
    return text;
}

#define assert_loads(partitions, keys) (load(partitions), assert_string_equal(keys_of(host), keys))
#define assert_logged(text) assert_non_null(strstr(logged, text))

static void a_removed_key_leaves_a_hole_and_returns_to_it(void **state)
{
    (void)state;
    assert_loads(EVERYONE "a=1: ALL; b=2: ALL=full;", "ffff 1 8002");
    assert_loads(EVERYONE "b=2: ALL=full;", "ffff 0 8002");
    assert_loads(EVERYONE "c=3: ALL;", "ffff 0 0 3");
    assert_loads(EVERYONE "c=3: ALL; b=2: ALL; a=1: ALL=full;", "ffff 8001 2 3");
}

static void keys_found_on_a_port_stay_and_foreign_ones_keep_their_index_unused(void **state)
{
    (void)state;
    host_holds("8002 0 0 ffff 8009");
    assert_loads(EVERYONE "a=1: ALL; b=2: ALL;", "2 0 0 ffff 0 1");
    assert_loads(EVERYONE "b=2: ALL; z=9: ALL;", "2 0 0 ffff 9");
}

static void a_rebooted_host_gets_the_remembered_indices(void **state)
{
    (void)state;
    host_holds("8001 ffff");
    load(EVERYONE "a=1: ALL=full; b=2: ALL;");
    host_holds("ffff");
    assert_loads(EVERYONE "a=1: ALL=full; b=2: ALL;", "8001 ffff 2");
}

static void after_another_manager_the_live_indices_win(void **state)
{
    (void)state;
    load(EVERYONE "a=1: ALL; b=2: ALL; c=3: ALL;");
    host_holds("ffff 2 0 0 0 3");
    subnet->distrusted = true;
    assert_loads(EVERYONE "a=1: ALL; b=2: ALL; c=3: ALL;", "ffff 2 0 0 0 3 1");
}

static void both_holds_two_slots_and_remembers_the_second(void **state)
{
    (void)state;
    assert_loads(EVERYONE "a=1: ALL=both;", "ffff 8001 1");
    assert_string_equal(keys_of(facing), "ffff 8001");
    assert_loads(EVERYONE "a=1: ALL; b=2: ALL;", "ffff 1 0 2");
    assert_loads(EVERYONE "a=1: ALL=both; b=2: ALL;", "ffff 8001 1 2");
}

static void both_entries_found_on_a_port_stay_in_their_order(void **state)
{
    (void)state;
    host_holds("ffff 1 8001");
    assert_loads(EVERYONE "a=1: ALL=both;", "ffff 1 8001");
}

static void indx0_displaces_a_key_to_an_index_never_used(void **state)
{
    (void)state;
    load(EVERYONE "a=1: ALL;");
    assert_loads(EVERYONE "a=1, indx0: ALL;", "1 0 ffff");
    assert_logged("indx0 puts P_Key 0x0001 at index 0, and moves 0x7fff");
    assert_loads(EVERYONE "a=1: ALL;", "1 0 ffff");
    assert_int_equal(pkey_default_index(subnet_port(subnet, host)), 2);
}

static void the_default_key_returns_to_index_0_when_a_tenant_leaves_it(void **state)
{
    (void)state;
    for (unsigned tenancy = 0; tenancy < 3; tenancy++) {
        assert_loads(EVERYONE "a=1, indx0: ALL;", "1 ffff");
        assert_loads(EVERYONE, "ffff");
        assert_logged("the default P_Key moves from index 1 to index 0");
        assert_true(subnet_port(subnet, host)->reregister);
    }
    assert_loads(EVERYONE "b=2: ALL;", "ffff 0 2");
}

static void an_index_0_that_is_found_empty_or_foreign_gets_the_default_key(void **state)
{
    (void)state;
    host_holds("0 8002 ffff");
    assert_loads(EVERYONE "b=2: ALL=full;", "ffff 8002");
    host_holds("8009 8002 ffff");
    subnet->distrusted = true;
    assert_loads(EVERYONE "b=2: ALL=full;", "ffff 8002");
}

static void the_index_that_an_indx0_key_left_is_not_given_away(void **state)
{
    (void)state;
    host_holds("0 ffff 1");
    assert_loads(EVERYONE "a=1, indx0: ALL;", "1 ffff");
    assert_loads(EVERYONE "a=1, indx0: ALL; b=2: ALL;", "1 ffff 0 2");
}

static void indx0_does_not_push_a_key_out_of_a_full_table(void **state)
{
    (void)state;
    set_capacity(2);
    load(EVERYONE "a=1: ALL;");
    assert_loads(EVERYONE "a=1: ALL; b=2, indx0: ALL;", "ffff 1");
    assert_logged("table full");
}

static void an_index_is_reused_only_when_unused_ones_run_out(void **state)
{
    (void)state;
    set_capacity(4);
    load(EVERYONE "a=1: ALL; b=2: ALL;");
    assert_loads(EVERYONE "c=3: ALL;", "ffff 0 0 3");
    assert_string_equal(logged, "");
    assert_loads(EVERYONE "c=3: ALL; d=4: ALL;", "ffff 4 0 3");
    assert_logged("node 0x0000000000000100 port 1 (node17, port GUID 0x0000000000000101): "
                  "reusing P_Key block 0 index 1 for key 0x0004");
    assert_loads(EVERYONE "a=1: ALL; c=3: ALL;", "ffff 0 1 3");
    assert_logged("reusing");
}

static void the_index_that_has_been_free_longest_is_reused_first(void **state)
{
    (void)state;
    set_capacity(4);
    load(EVERYONE "a=1: ALL; b=2: ALL; c=3: ALL;");
    load(EVERYONE "a=1: ALL; c=3: ALL;");
    load(EVERYONE "a=1: ALL;");
    assert_loads(EVERYONE "d=4: ALL;", "ffff 0 4");
    assert_loads(EVERYONE "e=5: ALL;", "ffff 0 0 5");
    assert_loads(EVERYONE "f=6: ALL;", "ffff 6");
    assert_loads(EVERYONE "g=7: ALL; h=8: ALL;", "ffff 0 7 8");
}

static void a_full_table_is_reported_once_and_harms_no_other_key(void **state)
{
    (void)state;
    set_capacity(2);
    assert_loads(EVERYONE "a=1: ALL; b=2: ALL;", "ffff 1");
    assert_logged("node 0x0000000000000100 port 1 (node17");
    assert_logged("table full at 2 entries; take the port out of some partitions. Not installed: "
                  "0x0002");
    assert_int_equal(load(EVERYONE "b=2: ALL; a=1: ALL;"), 0);
    assert_string_equal(logged, "");
    assert_loads(EVERYONE "b=2: ALL;", "ffff 2");
    assert_null(subnet_find_note(subnet, NOTE_PKEY_TABLE_FULL, host));
}

static void a_chosen_key_stays_with_its_name_and_is_not_inherited(void **state)
{
    (void)state;
    assert_loads(EVERYONE "x: ALL; a=1: ALL; y: ALL;", "ffff 2 1 3");
    assert_loads(EVERYONE "y: ALL;", "ffff 0 0 3");
    assert_loads(EVERYONE "z: ALL; y: ALL;", "ffff 0 0 3 4");
    assert_loads(EVERYONE "y: ALL; thief=3: ;", "ffff 0 0 0 0 5");
    assert_int_equal(cow_map_count(subnet->partitions), 3);
}

static void a_node_guid_in_the_file_is_pointed_out(void **state)
{
    (void)state;
    assert_loads(EVERYONE "\na=1: 0x100, 0x200, 0x999;", "ffff");
    assert_string_equal(logged, "partitions:2: 0x0000000000000100 is the node GUID of node17, not "
                                "a port GUID, so it puts no port in partition a; list a port, such "
                                "as 0x0000000000000101\n");
}

static void a_switch_port_packs_keys_that_lie_past_its_table(void **state)
{
    (void)state;
    ib_put(subnet_edit_node(subnet, facing.node)->switch_info, SI_ENFORCEMENT_CAP, 3);
    host_holds("ffff 0 1 0 0 8002");
    load(EVERYONE "a=1: ALL; b=2: ALL=full;");
    assert_string_equal(keys_of(facing), "ffff 8002 1");
    assert_int_equal(enforcement, ENFORCE_BOTH);
    load(EVERYONE "a=1: ALL; b=2: ALL=full; c=3: ALL;");
    assert_int_equal(enforcement, ENFORCE_OFF);
    assert_logged("partitions are not enforced");
}

static void enforcement_is_what_is_both_asked_for_and_possible(void **state)
{
    (void)state;
    options = "part_enforce off";
    load(EVERYONE);
    assert_int_equal(enforcement, ENFORCE_OFF);
    assert_null(subnet_port(subnet, facing)->tables[TABLE_PKEY]);
    options = NULL;
    ib_put(subnet_edit_node(subnet, facing.node)->switch_info, SI_CAN_ENFORCE_OUT, 0);
    assert_int_equal(load(EVERYONE), 1);
    assert_int_equal(enforcement, ENFORCE_IN);
}

static void an_empty_slot_may_read_as_0x8000(void **state)
{
    (void)state;
    load(EVERYONE);
    host_holds("ffff 8000 8000");
    assert_int_equal(load(EVERYONE), 0);
}

enum { N_KEYS = 12 };

static int index_of(unsigned key, unsigned capacity)
{
    for (unsigned index = 0; index < capacity; index++)
        if ((entry_at(host, index) & IB_PKEY_BASE) == key)
            return (int)index;
    return PKEY_NO_INDEX;
}

/* The rules, said as plainly as can be: `owners` is the key that each index belongs to. */
static int expected_index(unsigned *owners, unsigned capacity, const bool *granted,
                          const int *last_granted_in, unsigned key)
{
    unsigned next = 1;

    for (unsigned index = 1; index < capacity; index++) {
        if (owners[index] == key)
            return (int)index;
        next = owners[index] ? index + 1 : next;
    }
    bool none_unused = next == capacity;

    for (unsigned index = 1; none_unused && index < capacity; index++)
        if (!granted[owners[index]] &&
            (next == capacity || last_granted_in[owners[index]] < last_granted_in[owners[next]]))
            next = index;
    if (next == capacity)
        return PKEY_NO_INDEX;
    owners[next] = key;
    return (int)next;
}

static void random_policies_follow_the_index_rules_and_settle(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        uint64_t random = seed;
        unsigned capacity = 2 + random_below(&random, 14), owners[16] = {0};
        int last_granted_in[N_KEYS + 1] = {0};

        tear_down(NULL);
        set_up(NULL);
        set_capacity(capacity);
        for (int step = 0; step < 25; step++) {
            char policy[512] = EVERYONE;
            bool granted[N_KEYS + 1] = {false};

            for (unsigned key = 1; key <= N_KEYS; key++) {
                granted[key] = random_below(&random, 3) == 0;
                last_granted_in[key] = granted[key] ? step : last_granted_in[key];
                if (granted[key])
                    text_append(policy, sizeof(policy), "p%u=%u: ALL=%s;", key, key,
                                random_below(&random, 2) ? "full" : "limited");
            }
            if (random_below(&random, 4) == 0)
                host_holds("ffff");
            load(policy);
            for (unsigned key = 1; key <= N_KEYS; key++)
                assert_int_equal(
                    index_of(key, capacity),
                    granted[key] ? expected_index(owners, capacity, granted, last_granted_in, key)
                                 : PKEY_NO_INDEX);
            cow_release(subnet_snapshot(subnet));
            assert_int_equal(load(policy), 0);
            assert_false(subnet_edited(subnet));
        }
    }
}

static void
random_tables_with_both_and_indx0_never_share_an_index_or_keep_a_revoked_key(void **state)
{
    (void)state;
    static const char *const memberships[] = {NULL, "limited", "full", "both"};
    uint64_t random = 7;

    set_capacity(8);
    for (int step = 0; step < 500; step++) {
        char policy[512] = EVERYONE, found[64] = "";
        unsigned granted[7] = {0}, first = 1 + random_below(&random, 12), needed = 1, held = 0;

        for (unsigned key = 1; key < COUNT_OF(granted); key++) {
            granted[key] = random_below(&random, 2) ? random_below(&random, 4) : MEMBER_NONE;
            needed += (granted[key] + (granted[key] == MEMBER_FULL ? 0 : 1)) / 2;
            if (granted[key])
                text_append(policy, sizeof(policy), "p%u=%u%s: ALL=%s;", key, key,
                            key == first ? ",indx0" : "", memberships[granted[key]]);
        }
        for (int i = 0; i < 8; i++)
            text_append(found, sizeof(found), " %x",
                        random_below(&random, 7) | random_below(&random, 2) << 15);
        if (random_below(&random, 3) == 0)
            host_holds(found);
        subnet->distrusted = random_below(&random, 4) == 0;
        load(policy);
        for (unsigned index = 0; index < 8; index++) {
            unsigned entry = entry_at(host, index), key = entry & IB_PKEY_BASE;

            held += key != 0;
            if (key && key != IB_PKEY_DEFAULT)
                assert_true(granted[key] & (entry & IB_PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED));
            for (unsigned other = 0; key && other < index; other++)
                assert_int_not_equal(entry_at(host, other), entry);
        }
        assert_int_equal(held, MIN(needed, 8u));
        assert_int_not_equal(index_of(IB_PKEY_DEFAULT, 8), PKEY_NO_INDEX);
        assert_int_equal(load(policy), 0);
    }
}

#define test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static void when_every_key_is_remembered_the_one_given_up_first_is_chosen(void **state)
{
    (void)state;
    load(EVERYONE "a=1: ALL; b=2: ALL; c=3: ALL;");
    load(EVERYONE "a=1: ALL; c=3: ALL;");
    load(EVERYONE "a=1: ALL;");
    load(EVERYONE);
    assert_int_equal(pkey_free_key(subnet), 0x7ffe);
    for (unsigned key = 4; key < IB_PKEY_DEFAULT; key++)
        cow_map_put(&subnet->partitions, (struct cow_key){0, key});
    assert_int_equal(pkey_free_key(subnet), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(a_removed_key_leaves_a_hole_and_returns_to_it),
        test(keys_found_on_a_port_stay_and_foreign_ones_keep_their_index_unused),
        test(a_rebooted_host_gets_the_remembered_indices),
        test(after_another_manager_the_live_indices_win),
        test(both_holds_two_slots_and_remembers_the_second),
        test(both_entries_found_on_a_port_stay_in_their_order),
        test(indx0_displaces_a_key_to_an_index_never_used),
        test(the_index_that_an_indx0_key_left_is_not_given_away),
        test(indx0_does_not_push_a_key_out_of_a_full_table),
        test(an_index_is_reused_only_when_unused_ones_run_out),
        test(the_default_key_returns_to_index_0_when_a_tenant_leaves_it),
        test(an_index_0_that_is_found_empty_or_foreign_gets_the_default_key),
        test(the_index_that_has_been_free_longest_is_reused_first),
        test(a_full_table_is_reported_once_and_harms_no_other_key),
        test(a_chosen_key_stays_with_its_name_and_is_not_inherited),
        test(a_node_guid_in_the_file_is_pointed_out),
        test(a_switch_port_packs_keys_that_lie_past_its_table),
        test(enforcement_is_what_is_both_asked_for_and_possible),
        test(an_empty_slot_may_read_as_0x8000),
        test(random_policies_follow_the_index_rules_and_settle),
        test(random_tables_with_both_and_indx0_never_share_an_index_or_keep_a_revoked_key),
        test(when_every_key_is_remembered_the_one_given_up_first_is_chosen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
