#include "sqlsm/base/ib.h"

static const unsigned rate_mbps[] = {
    [2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,    [7] = 40000,
    [8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,  [12] = 56000,   [13] = 112000,
    [14] = 168000, [15] = 25000,  [16] = 100000, [17] = 200000, [18] = 300000,  [19] = 28000,
    [20] = 50000,  [21] = 400000, [22] = 600000, [23] = 800000, [24] = 1200000, [25] = 1600000,
};

const char *membership_name(enum membership membership)
{
    static const char *const names[] = {"none", "limited", "full", "both"};

    return names[membership <= MEMBER_BOTH ? membership : MEMBER_NONE];
}

uint32_t ib_cap_mask2(const uint8_t *capabilities)
{
    if (!(ib_get(capabilities, PI_CAP_MASK) & IB_CAP_MASK2))
        return 0;
    return (uint32_t)ib_get(capabilities, PI_CAP_MASK2);
}

struct ib_link_rate ib_link_rate(const uint8_t *port_info, const uint8_t *capabilities)
{
    static const struct {
        ib_field field;
        unsigned code, lane_mbps;
        const char *name;
    } speeds[] = {
        {PI_SPEED_EXT2_ACTIVE, 1, 200000, "XDR"}, {PI_SPEED_EXT_ACTIVE, 8, 100000, "NDR"},
        {PI_SPEED_EXT_ACTIVE, 4, 50000, "HDR"},   {PI_SPEED_EXT_ACTIVE, 2, 25000, "EDR"},
        {PI_SPEED_EXT_ACTIVE, 1, 14000, "FDR"},   {PI_SPEED_ACTIVE, 4, 10000, "QDR"},
        {PI_SPEED_ACTIVE, 2, 5000, "DDR"},        {PI_SPEED_ACTIVE, 1, 2500, "SDR"},
    };
    static const uint8_t lanes_of_width[] = {[1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2};
    uint64_t width = ib_get(port_info, PI_WIDTH_ACTIVE);
    unsigned lanes = width < COUNT_OF(lanes_of_width) ? lanes_of_width[width] : 0;
    bool extended = ib_get(capabilities, PI_CAP_MASK) & IB_CAP_EXTENDED_SPEEDS;
    bool extended2 = extended && (ib_cap_mask2(capabilities) & IB_CAP2_EXTENDED_SPEEDS2);

    for (size_t i = 0; lanes && i < COUNT_OF(speeds); i++) {
        bool valid = speeds[i].field == PI_SPEED_EXT2_ACTIVE  ? extended2
                     : speeds[i].field == PI_SPEED_EXT_ACTIVE ? extended
                                                              : true;

        if (valid && ib_get(port_info, speeds[i].field) == speeds[i].code)
            return (struct ib_link_rate){lanes, lanes * speeds[i].lane_mbps, speeds[i].name};
    }
    return (struct ib_link_rate){0, 0, ""};
}

unsigned ib_rate_mbps(unsigned rate_code)
{
    return rate_code < COUNT_OF(rate_mbps) ? rate_mbps[rate_code] : 0;
}

unsigned ib_rate_code(unsigned mbps)
{
    unsigned best = 2;

    for (unsigned code = 3; code < COUNT_OF(rate_mbps); code++)
        if (rate_mbps[code] <= mbps && rate_mbps[code] > rate_mbps[best])
            best = code;
    return best;
}

unsigned ib_mtu_bytes(unsigned mtu_code)
{
    return mtu_code >= 1 && mtu_code <= 5 ? 128u << mtu_code : 0;
}

unsigned ib_data_vls(unsigned vl_code)
{
    return vl_code >= 5 ? 15 : vl_code ? 1u << (vl_code - 1) : 1;
}
