/* Which code the devices of one run must share. They run the same source files, but each needs its
 * own packages and native libraries, and may collect other tests. So those entries are filed under
 * the kernel "pytest on DEVICE", and are compared only with that device's. */
#ifndef TS_SWEEP_PYTEST_DEVICE_CODE_H
#define TS_SWEEP_PYTEST_DEVICE_CODE_H

#include "core/code_list.h"

/* Adds what a worker on that device has logged. */
void ts_code_add_for_device(ts_code_list *list, const ts_code_list *logged, const char *device,
                            ts_arena *arena);

/* False for an entry that is another device's own. */
bool ts_code_binds_device(const ts_code *code, const char *device);

#endif
