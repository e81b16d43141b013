/* Shows adapters of the device model to the guest's kernel, through the module in module/. The
 * kernel then takes the place of the model's own MAD layer and hosts on those ports. A failure of
 * /dev/ib_model ends the program. */
#pragma once

#include "fabric/fabric.h"

int bridge_open(struct fabric *fabric); /* Returns a descriptor to poll. */

/* Registers a device with the adapter's name. With planes, that one has no QP0: a second, NAME_smi,
 * has only QP0, and a port for each plane of the adapter's first port. */
void bridge_plug(struct device *adapter, unsigned planes);
void bridge_unplug(const struct device *adapter); /* As when its driver is unloaded. */

/* If not 0, the next RMPP data segment of this number is lost, which makes it 0. */
extern uint32_t bridge_segment_to_lose;

void bridge_serve(void);        /* Takes all that the kernel has sent. */
void bridge_show_changes(void); /* Tells the kernel what has become of its ports. */
