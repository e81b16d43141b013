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
    bool linked;
};
typedef ARRAY(struct candidate) candidates;

static const char *why_unfit(const umad_port_t *port)
{
    if (strcmp(port->link_layer, "InfiniBand") != 0 && strcmp(port->link_layer, "IB") != 0)
        return "its link layer is not InfiniBand";
    if (be32toh(port->capmask) & IB_CAP_SM_DISABLED)
        return "it does not allow a subnet manager (IsSMDisabled)";
    return NULL;
}

static void add_device(candidates *found, const char *name)
{
    umad_ca_t device;

    if (umad_get_ca(name, &device) < 0) {
        log_info("passed over device %s: it cannot be read as an InfiniBand device", name);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(device.ports); i++) {
        const umad_port_t *port = device.ports[i];

        if (!port)
            continue;
        struct candidate candidate = {
            .port = {.number = (uint8_t)port->portnum, .guid = be64toh(port->port_guid)},
            .unfit = why_unfit(port),
            .linked = port->phys_state == PHYSICAL_LINK_UP,
        };
        snprintf(candidate.port.device, sizeof(candidate.port.device), "%s", name);
        array_push(found, candidate);
    }
    umad_release_ca(&device);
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
    return found;
}

/* The last port wins even without a link: any other may lead to another subnet. */
static unsigned merit(const struct candidate *candidate, uint64_t guid, uint64_t last_guid)
{
    if (candidate->unfit || (guid && candidate->port.guid != guid))
        return 0;
    return candidate->port.guid == last_guid ? 3 : candidate->linked ? 2 : 1;
}

/* Links take a while to train after a boot, and the port that we take is kept from then on. */
static bool would_be_a_guess(const candidates *found, uint64_t last_guid)
{
    unsigned n_unlinked = 0;

    for_each_item (candidate, found) {
        if (merit(candidate, 0, last_guid) > 1)
            return false;
        n_unlinked += !candidate->unfit;
    }
    return n_unlinked > 1;
}

static const char *why_passed_over(const struct candidate *candidate, uint64_t guid)
{
    if (candidate->unfit)
        return candidate->unfit;
    if (guid)
        return "it is not the one asked for";
    return candidate->linked ? "an SM has one port; choose another with -g" : "it has no link";
}

int local_port_choose(uint64_t guid, uint64_t last_guid, struct local_port *out, char **error)
{
    candidates found = list_ports();
    const struct candidate *best = NULL;
    bool undecided = !guid && would_be_a_guess(&found, last_guid);
    char reasons[2048] = "";

    for_each_item (candidate, &found)
        if (!undecided &&
            merit(candidate, guid, last_guid) > (best ? merit(best, guid, last_guid) : 0))
            best = candidate;
    for_each_item (other, &found)
        if (other != best)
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
