/* ib.h's layouts against libibmad's, which real devices have proved. The SM and the device model
 * share ib.h, so no scenario can show a field to be misplaced.
 *
 * libibmad 44 lacks PI_SPEED_EXT2_*, NOTICE_PORT and NOTICE_144_FLAGS*. */
#include "sqlsm/base/ib.h"
#include "support/test.h"

/* After ib.h, as it makes macros of some of the same names. */
#include <infiniband/mad.h>

#define SAME(ours, theirs)                                                                         \
    {                                                                                              \
#ours, ours, theirs                                                                        \
    }

static const struct field_pair {
    const char *name;
    ib_field ours;
    enum MAD_FIELDS theirs;
} pairs[] = {
    SAME(NI_TYPE, IB_NODE_TYPE_F),
    SAME(NI_N_PORTS, IB_NODE_NPORTS_F),
    SAME(NI_SYSTEM_GUID, IB_NODE_SYSTEM_GUID_F),
    SAME(NI_NODE_GUID, IB_NODE_GUID_F),
    SAME(NI_PORT_GUID, IB_NODE_PORT_GUID_F),
    SAME(NI_PARTITION_CAP, IB_NODE_PARTITION_CAP_F),
    SAME(NI_DEVICE_ID, IB_NODE_DEVID_F),
    SAME(NI_REVISION, IB_NODE_REVISION_F),
    SAME(NI_LOCAL_PORT, IB_NODE_LOCAL_PORT_F),
    SAME(NI_VENDOR_ID, IB_NODE_VENDORID_F),
    SAME(SI_LFT_CAP, IB_SW_LINEAR_FDB_CAP_F),
    SAME(SI_MFT_CAP, IB_SW_MCAST_FDB_CAP_F),
    SAME(SI_LFT_TOP, IB_SW_LINEAR_FDB_TOP_F),
    SAME(SI_LIFE_TIME, IB_SW_LIFE_TIME_F),
    SAME(SI_PORT_STATE_CHANGE, IB_SW_STATE_CHANGE_F),
    SAME(SI_ENFORCEMENT_CAP, IB_SW_PARTITION_ENFORCE_CAP_F),
    SAME(SI_CAN_ENFORCE_IN, IB_SW_PARTITION_ENF_INB_F),
    SAME(SI_CAN_ENFORCE_OUT, IB_SW_PARTITION_ENF_OUTB_F),
    SAME(SI_ENHANCED_PORT0, IB_SW_ENHANCED_PORT0_F),
    SAME(SI_MFT_TOP, IB_SW_MCAST_FDB_TOP_F),
    SAME(PI_M_KEY, IB_PORT_MKEY_F),
    SAME(PI_GID_PREFIX, IB_PORT_GID_PREFIX_F),
    SAME(PI_LID, IB_PORT_LID_F),
    SAME(PI_SM_LID, IB_PORT_SMLID_F),
    SAME(PI_CAP_MASK, IB_PORT_CAPMASK_F),
    SAME(PI_DIAG_CODE, IB_PORT_DIAG_F),
    SAME(PI_M_KEY_LEASE, IB_PORT_MKEY_LEASE_F),
    SAME(PI_LOCAL_PORT, IB_PORT_LOCAL_PORT_F),
    SAME(PI_WIDTH_ENABLED, IB_PORT_LINK_WIDTH_ENABLED_F),
    SAME(PI_WIDTH_SUPPORTED, IB_PORT_LINK_WIDTH_SUPPORTED_F),
    SAME(PI_WIDTH_ACTIVE, IB_PORT_LINK_WIDTH_ACTIVE_F),
    SAME(PI_SPEED_SUPPORTED, IB_PORT_LINK_SPEED_SUPPORTED_F),
    SAME(PI_STATE, IB_PORT_STATE_F),
    SAME(PI_PHYSICAL_STATE, IB_PORT_PHYS_STATE_F),
    SAME(PI_DOWN_DEFAULT, IB_PORT_LINK_DOWN_DEF_F),
    SAME(PI_M_KEY_PROTECT, IB_PORT_MKEY_PROT_BITS_F),
    SAME(PI_LMC, IB_PORT_LMC_F),
    SAME(PI_SPEED_ACTIVE, IB_PORT_LINK_SPEED_ACTIVE_F),
    SAME(PI_SPEED_ENABLED, IB_PORT_LINK_SPEED_ENABLED_F),
    SAME(PI_NEIGHBOR_MTU, IB_PORT_NEIGHBOR_MTU_F),
    SAME(PI_SM_SL, IB_PORT_SMSL_F),
    SAME(PI_VL_CAP, IB_PORT_VL_CAP_F),
    SAME(PI_VL_HIGH_LIMIT, IB_PORT_VL_HIGH_LIMIT_F),
    SAME(PI_VLARB_HIGH_CAP, IB_PORT_VL_ARBITRATION_HIGH_CAP_F),
    SAME(PI_VLARB_LOW_CAP, IB_PORT_VL_ARBITRATION_LOW_CAP_F),
    SAME(PI_MTU_CAP, IB_PORT_MTU_CAP_F),
    SAME(PI_VL_STALL_COUNT, IB_PORT_VL_STALL_COUNT_F),
    SAME(PI_HOQ_LIFE, IB_PORT_HOQ_LIFE_F),
    SAME(PI_OPERATIONAL_VLS, IB_PORT_OPER_VLS_F),
    SAME(PI_ENFORCE_IN, IB_PORT_PART_EN_INB_F),
    SAME(PI_ENFORCE_OUT, IB_PORT_PART_EN_OUTB_F),
    SAME(PI_GUID_CAP, IB_PORT_GUID_CAP_F),
    SAME(PI_CLIENT_REREGISTER, IB_PORT_CLIENT_REREG_F),
    SAME(PI_SUBNET_TIMEOUT, IB_PORT_SUBN_TIMEOUT_F),
    SAME(PI_PHY_ERROR_THRESHOLD, IB_PORT_LOCAL_PHYS_ERR_F),
    SAME(PI_OVERRUN_THRESHOLD, IB_PORT_OVERRUN_ERR_F),
    SAME(PI_ROUND_TRIP, IB_PORT_LINK_ROUND_TRIP_F),
    SAME(PI_CAP_MASK2, IB_PORT_CAPMASK2_F),
    SAME(PI_SPEED_EXT_ACTIVE, IB_PORT_LINK_SPEED_EXT_ACTIVE_F),
    SAME(PI_SPEED_EXT_SUPPORTED, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F),
    SAME(PI_SPEED_EXT_ENABLED, IB_PORT_LINK_SPEED_EXT_ENABLED_F),
    SAME(SMI_GUID, IB_SMINFO_GUID_F),
    SAME(SMI_SM_KEY, IB_SMINFO_KEY_F),
    SAME(SMI_ACTIVITY, IB_SMINFO_ACT_F),
    SAME(SMI_PRIORITY, IB_SMINFO_PRIO_F),
    SAME(SMI_STATE, IB_SMINFO_STATE_F),
    SAME(NOTICE_IS_GENERIC, IB_NOTICE_IS_GENERIC_F),
    SAME(NOTICE_TYPE, IB_NOTICE_TYPE_F),
    SAME(NOTICE_PRODUCER, IB_NOTICE_PRODUCER_F),
    SAME(NOTICE_TRAP, IB_NOTICE_TRAP_NUMBER_F),
    SAME(NOTICE_ISSUER_LID, IB_NOTICE_ISSUER_LID_F),
    SAME(NOTICE_128_LID, IB_NOTICE_DATA_LID_F),
    SAME(NOTICE_LID, IB_NOTICE_DATA_144_LID_F),
    SAME(NOTICE_144_CAP_MASK, IB_NOTICE_DATA_144_CAPMASK_F),
};

static void put_theirs(uint8_t *attribute, const struct field_pair *pair, uint64_t value)
{
    if (IB_FIELD_WIDTH(pair->ours) > 32)
        mad_set_field64(attribute, 0, pair->theirs, value);
    else
        mad_set_field(attribute, 0, pair->theirs, (uint32_t)value);
}

static uint64_t get_theirs(uint8_t *attribute, const struct field_pair *pair)
{
    return IB_FIELD_WIDTH(pair->ours) > 32 ? mad_get_field64(attribute, 0, pair->theirs)
                                           : mad_get_field(attribute, 0, pair->theirs);
}

static void each_field_is_read_and_written_as_libibmad_does(void **state)
{
    (void)state;
    for (const struct field_pair *pair = pairs; pair < pairs + COUNT_OF(pairs); pair++) {
        uint8_t ours[IB_SMP_DATA_SIZE], theirs[IB_SMP_DATA_SIZE];
        uint64_t random = 1;

        for (unsigned round = 0; round < 64; round++) {
            for (size_t i = 0; i < sizeof(ours); i++)
                ours[i] = theirs[i] = (uint8_t)random_below(&random, 256);
            if (ib_get(ours, pair->ours) != get_theirs(theirs, pair))
                fail_msg("%s is not read as %s is", pair->name, mad_field_name(pair->theirs));
            uint64_t value = hash_u64(random) >> (64 - IB_FIELD_WIDTH(pair->ours));

            ib_put(ours, pair->ours, value);
            put_theirs(theirs, pair, value);
            if (memcmp(ours, theirs, sizeof(ours)) != 0)
                fail_msg("%s is not written as %s is", pair->name, mad_field_name(pair->theirs));
        }
    }
}

static void the_violation_counters_are_taken_as_one(void **state)
{
    uint8_t ours[IB_SMP_DATA_SIZE] = {0}, theirs[IB_SMP_DATA_SIZE] = {0};

    (void)state;
    ib_put(ours, PI_VIOLATIONS, UINT64_MAX);
    mad_set_field(theirs, 0, IB_PORT_MKEY_VIOL_F, UINT16_MAX);
    mad_set_field(theirs, 0, IB_PORT_PKEY_VIOL_F, UINT16_MAX);
    mad_set_field(theirs, 0, IB_PORT_QKEY_VIOL_F, UINT16_MAX);
    assert_memory_equal(ours, theirs, sizeof(ours));
}

/* Of the field's two bits, the lower is the one that offers wildcards. */
static void optimized_sl2vl_is_the_low_bit_of_its_field(void **state)
{
    uint8_t info[IB_SMP_DATA_SIZE] = {0};

    (void)state;
    ib_put(info, SI_OPTIMIZED_SL2VL, UINT64_MAX);
    assert_int_equal(mad_get_field(info, 0, IB_SW_OPT_SLTOVL_MAPPING_F), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_is_read_and_written_as_libibmad_does),
        cmocka_unit_test(the_violation_counters_are_taken_as_one),
        cmocka_unit_test(optimized_sl2vl_is_the_low_bit_of_its_field),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
