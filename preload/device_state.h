/* What a kernel's checks keep in device memory. */
#pragma once

#include "preload/kernel.h"

/* Fills in the instance's state, and gives its context the tables that the kernel needs. Needs the device
 * lock.
 */
CUresult device_state_upload(struct instance *instance, struct context *context, CUmodule module);
