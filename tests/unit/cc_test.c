#include "sqlsm/mgr/cc.h"
#include "support/planning.h"

static void the_switch_setting_has_each_field_in_its_place(void **state)
{
    (void)state;
    struct cc_options options = {.sw_control_map = 0x1f,
                                 .sw_victim_mask = {[31] = 0x06},
                                 .sw_credit_mask = {[0] = 0x80},
                                 .sw_threshold = 0xa,
                                 .sw_packet_size = 8,
                                 .sw_starvation_threshold = 0xb,
                                 .sw_starvation_return_delay = 0x4123,
                                 .sw_marking_rate = 0x0456};
    const uint8_t expected[132] = {[3] = 0x1f, [35] = 0x06, 0x80, [68] = 0xa0, 8,   0xb0,
                                   0,          0x41,        0x23, 0x04,        0x56};
    const struct table *want = cc_wanted(&options, IB_SWITCH);

    assert_int_equal(want->n_blocks, 1);
    assert_memory_equal(table_block(want, 0), expected, sizeof(expected));
    cow_release(want);
}

static void an_adapter_gets_its_setting_and_the_limit_in_every_table_block(void **state)
{
    (void)state;
    struct cc_options options = {.ca_port_control = 1,
                                 .ca_control_map = 0x8001,
                                 .ca_sl = {[15] = {0x0102, 3, 4, 5}},
                                 .cct_length = 65,
                                 .cct = {[63] = 0x4001, 0x8002, 0xffff}};
    const uint8_t expected[3][132] = {
        {0, 1, 0x80, 1, [124] = 1, 2, 3, 4, 5}, {0, 64, [130] = 0x40, 1}, {0, 64, 0, 0, 0x80, 2}};
    const struct table *want = cc_wanted(&options, IB_CA);

    assert_int_equal(want->n_blocks, 3);
    assert_memory_equal(want->bytes, expected, sizeof(expected));
    cow_release(want);
    for (options.cct_length = 0; options.cct_length <= 64; options.cct_length += 64) {
        want = cc_wanted(&options, IB_CA);
        assert_int_equal(want->n_blocks, 2);
        cow_release(want);
    }
}

static void the_status_code_is_an_enumeration(void **state)
{
    (void)state;
    for (unsigned status = 0; status < 0x20; status++)
        assert_int_equal(cc_status_is_unsupported(status), status >= 0x08 && status < 0x10);
}

static void any_reply_resets_the_count_and_only_success_clears_the_flag(void **state)
{
    (void)state;
    struct subnet *subnet = subnet_new();
    struct port_ref ref = {planning_add_node(subnet, IB_CA, 1), 1};
    const struct table *want = cc_wanted(&(struct cc_options){0}, IB_CA);

    for (int timeouts = 1; timeouts <= 4; timeouts++) {
        cc_note_timeout(subnet, ref, 1000);
        assert_int_equal(subnet_port(subnet, ref)->cc.unavailable, timeouts == 4);
    }
    assert_int_equal(cc_retry_at_ms(subnet_port(subnet, ref)), 1000 + 86400000);
    cc_note_reply(subnet, ref, want, 0, 0x1c);
    assert_int_equal(subnet_port(subnet, ref)->cc.timeouts, 0);
    assert_true(subnet_port(subnet, ref)->cc.unavailable);
    cc_note_reply(subnet, ref, want, 0, 0);
    assert_false(subnet_port(subnet, ref)->cc.unavailable);
    assert_int_equal(cc_next_block(subnet_port(subnet, ref), want, 0), 1);
    cc_note_reply(subnet, ref, want, 1, 0x0c);
    assert_true(subnet_port(subnet, ref)->cc.unavailable);
    assert_int_equal(cc_retry_at_ms(subnet_port(subnet, ref)), INT64_MAX);
    cow_release(want);
    cow_release(subnet);
}

static void set_route(struct subnet *subnet, node_id sw, unsigned lid, unsigned port)
{
    *table_edit_bytes(subnet_edit_table(subnet, (struct port_ref){sw, 0}, TABLE_LFT, 1), lid) =
        (uint8_t)port;
}

static void a_port_is_reachable_only_with_routes_both_ways_over_active_ports(void **state)
{
    (void)state;
    struct subnet *subnet = subnet_new();
    struct port_ref a = {planning_add_node(subnet, IB_CA, 1), 1};
    struct port_ref b = {planning_add_node(subnet, IB_CA, 1), 1};
    struct port_ref sw = {planning_add_node(subnet, IB_SWITCH, 2), 0};

    subnet_connect(subnet, a, (struct port_ref){sw.node, 1});
    subnet_connect(subnet, b, (struct port_ref){sw.node, 2});
    subnet_set_lid(subnet, a, 1, 0);
    subnet_set_lid(subnet, b, 2, 0);
    subnet_set_lid(subnet, sw, 3, 0);
    set_route(subnet, sw.node, 2, 2);
    assert_false(cc_reachable(subnet, a, b));
    set_route(subnet, sw.node, 1, 1);
    assert_true(cc_reachable(subnet, a, b));
    assert_true(cc_reachable(subnet, a, a));
    assert_false(cc_reachable(subnet, a, sw));
    set_route(subnet, sw.node, 3, 0);
    assert_true(cc_reachable(subnet, a, sw));
    ib_put(subnet_edit_port(subnet, b)->info, PI_STATE, IB_ARMED);
    assert_false(cc_reachable(subnet, a, b));
    cow_release(subnet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_switch_setting_has_each_field_in_its_place),
        cmocka_unit_test(an_adapter_gets_its_setting_and_the_limit_in_every_table_block),
        cmocka_unit_test(the_status_code_is_an_enumeration),
        cmocka_unit_test(any_reply_resets_the_count_and_only_success_clears_the_flag),
        cmocka_unit_test(a_port_is_reachable_only_with_routes_both_ways_over_active_ports),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
