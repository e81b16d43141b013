/* Which of this host's ports the SM runs on. */
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mad/umad.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PHYSICAL_LINK_UP = 5 };

struct candidate {
    struct local_port port;
    const char *unfit; /* Why it cannot run an SM, or NULL. */
    bool linked, gsi_only;
    bool covered; /* Another candidate stands for the same port. */
};
typedef ARRAY(struct candidate) candidates;

static struct candidate describe(const char *device, const umad_port_t *port)
{
    struct candidate candidate = {
        .port = {.number = (uint8_t)port->portnum, .guid = be64toh(port->port_guid)},
        .linked = port->phys_state == PHYSICAL_LINK_UP,
    };

    snprintf(candidate.port.device, sizeof(candidate.port.device), "%s", device);
    if (strcmp(port->link_layer, "InfiniBand") != 0 && strcmp(port->link_layer, "IB") != 0) {
        candidate.unfit = "its link layer is not InfiniBand";
    } else if (be32toh(port->capmask) & IB_CAP_SM_DISABLED) {
        candidate.gsi_only = true;
        candidate.unfit = "it does not allow a subnet manager (IsSMDisabled); if the adapter has a "
                          "separate SMI, add that with `rdma dev add NAME type SMI parent DEVICE`";
    }
    return candidate;
}

static void add_device(candidates *found, const char *name)
{
    umad_ca_t device;

    if (umad_get_ca(name, &device) < 0) {
        log_info("passed over device %s: it cannot be read as an InfiniBand device", name);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(device.ports); i++)
        if (device.ports[i])
            array_push(found, describe(name, device.ports[i]));
    umad_release_ca(&device);
}

/* Linux shows a port with separate interfaces as two devices with one port GUID. The GSI's has
 * IsSMDisabled, and the SMI's has a port for each plane (drivers/infiniband/hw/mlx5/main.c). */
static void pair_interfaces(candidates *found, struct candidate *smi)
{
    for_each_item (other, found) {
        if (other == smi || other->port.guid != smi->port.guid)
            continue;
        if (other->gsi_only) {
            memcpy(smi->port.gsi_device, other->port.device, sizeof(smi->port.gsi_device));
            smi->port.gsi_number = other->port.number;
            other->covered = true;
        } else if (strcmp(other->port.device, smi->port.device) == 0) {
            smi->unfit = other->unfit =
                "it is a multi-plane port (its device has several ports with this GUID), and "
                "sqlsmd cannot manage a multi-plane fabric";
            other->covered = true;
        }
    }
}

static candidates list_ports(void)
{
    struct umad_device_node *devices = umad_get_ca_device_list();
    candidates found = {0};

    if (devices)
        umad_sort_ca_device_list(&devices, 0);
    for (const struct umad_device_node *device = devices; device; device = device->next)
        add_device(&found, device->ca_name);
    umad_free_ca_device_list(devices);
    for_each_item (candidate, &found)
        if (!candidate->unfit && candidate->port.guid)
            pair_interfaces(&found, candidate);
    return found;
}

static unsigned merit(const struct candidate *candidate, uint64_t guid)
{
    if (candidate->unfit || (guid && candidate->port.guid != guid))
        return 0;
    return candidate->linked ? 2 : 1;
}

/* Links take a while to train after a boot, and the port that we take is kept from then on. */
static bool would_be_a_guess(const candidates *found)
{
    unsigned n_unlinked = 0;

    for_each_item (candidate, found) {
        if (merit(candidate, 0) > 1)
            return false;
        n_unlinked += !candidate->unfit;
    }
    return n_unlinked > 1;
}

static bool is_present(const candidates *found, uint64_t guid)
{
    for_each_item (candidate, found)
        if (candidate->port.guid == guid)
            return true;
    return false;
}

static const char *why_passed_over(const struct candidate *candidate, uint64_t guid)
{
    if (candidate->unfit)
        return candidate->unfit;
    if (guid)
        return "it is not the one asked for with -g, or else used last";
    return candidate->linked ? "an SM has one port; choose another with -g" : "it has no link";
}

int local_port_choose(uint64_t guid, uint64_t last_guid, struct local_port *out, char **error)
{
    candidates found = list_ports();
    const struct candidate *best = NULL;
    char reasons[4096] = "";

    /* Any other port may lead to another subnet. So the last one is kept even without a link, or
     * when a boot has taken its SMI device away. */
    if (!guid && last_guid && is_present(&found, last_guid))
        guid = last_guid;
    bool undecided = !guid && would_be_a_guess(&found);

    for_each_item (candidate, &found)
        if (!undecided && merit(candidate, guid) > (best ? merit(best, guid) : 0))
            best = candidate;
    if (best && best->port.gsi_device[0])
        text_append(reasons, sizeof(reasons), " for SMPs, and %s port %u for the SA",
                    best->port.gsi_device, best->port.gsi_number);
    for_each_item (other, &found)
        if (other != best && !other->covered)
            text_append(reasons, sizeof(reasons), "; passed over %s port %u (0x%016" PRIx64 "): %s",
                        other->port.device, other->port.number, other->port.guid,
                        why_passed_over(other, guid));
    if (best) {
        *out = best->port;
        log_info("using %s port %u (0x%016" PRIx64 ")%s", out->device, out->number, out->guid,
                 reasons);
    } else if (found.n == 0) {
        *error = xstrdup("this host has no InfiniBand port; is the adapter's driver loaded?");
    } else if (undecided) {
        *error = xasprintf(
            "no port has a link yet: start again once one has, or choose one with -g%s", reasons);
    } else if (guid) {
        *error = xasprintf("no port 0x%016" PRIx64 " can run a subnet manager%s", guid, reasons);
    } else {
        *error = xasprintf("no port can run a subnet manager%s", reasons);
    }
    array_free(&found);
    return best ? 0 : -ENODEV;
}
