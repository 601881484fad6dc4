/* What a user added to run.h5 with other tools: attributes, datasets, groups and links. A run is
 * extended by writing it anew, so these must be carried over. */
#ifndef TS_ANALYSIS_STORE_ADDITIONS_H
#define TS_ANALYSIS_STORE_ADDITIONS_H

#include "core/error.h"

#include <hdf5.h>

/* Copies all that the run at `old_path` has and the new file lacks. A missing or empty file has
 * nothing. */
bool ts_keep_additions(const char *old_path, hid_t new_file, ts_error *error);

#endif
