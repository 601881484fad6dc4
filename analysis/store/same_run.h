/* Compares two manifests, to tell whether the results of one run may be added to the other. */
#ifndef TS_ANALYSIS_STORE_SAME_RUN_H
#define TS_ANALYSIS_STORE_SAME_RUN_H

#include "analysis/store/manifest.h"

/* Whether their records can be stored again under ours, of the same config, with nothing lost. An
 * op may differ between releases, and a later release may have more metrics. */
bool ts_manifest_check_records(const ts_manifest *theirs, const ts_manifest *ours, ts_error *error);

/* What an outside kernel's results depend on: its library's version, and then " build HASH" of its
 * file, if it has one. NULL for a built-in kernel, so that an upgrade can go on with a run. */
const char *ts_origin_build(const ts_origin *origin, const char *kernel);

/* Describes a kernel whose build is none that the earlier run had, or returns NULL. */
const char *ts_changed_build(const ts_manifest *earlier, const ts_origin *now, ts_arena *arena);

/* Its `unlisted_at`; or, for a run of release 0.1, when its file was last written. */
double ts_unlisted_at(const ts_manifest *manifest, const char *path);

/* What differs between the code, or else the builds, of two runs; or NULL. */
const char *ts_changes_between(const ts_manifest *earlier, const ts_manifest *now, ts_arena *arena);

/* Whether both are of one config and device. Their numbers of cases may differ. */
bool ts_manifest_has_same_config(const ts_manifest *later, const ts_manifest *earlier);

/* Whether they are of the same code too. */
bool ts_manifest_continues(const ts_manifest *later, const ts_manifest *earlier);

#endif
