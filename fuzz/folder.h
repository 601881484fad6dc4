/* A search's folder: findings.json, each finding's case file and script, and what a later run needs
 * to go on. Every file is replaced whole, so a kill at any moment leaves it usable. */
#ifndef TS_FUZZ_FOLDER_H
#define TS_FUZZ_FOLDER_H

#include "fuzz/ledger.h"
#include "fuzz/search_journal.h"
#include "sweep/output.h"

#include <jansson.h>

typedef struct ts_folder {
    const char *path;
    const char *config_path;
    ts_device device;
    const ts_origin *origin; /* rank 0's, for the kernels' versions */
    ts_search_journal journal;
    bool has_suspect_files;
    ts_arena arena;
} ts_folder;

/* Set the fields before `journal`, and zero the rest. Makes the folder, or fills the ledger from an
 * earlier search of the same config and code. The policy settles any other search. A folder that
 * holds other work is refused. */
bool ts_folder_open(ts_folder *folder, ts_launch *launch, const ts_stale_policy *policy,
                    ts_ledger *ledger, ts_error *error);

/* Even if opening failed. */
void ts_folder_close(ts_folder *folder);

/* The finding's case file and script, under a name that is noted in it. The outputs follow `seen`.
 */
bool ts_folder_put_finding(ts_folder *folder, const ts_ledger *ledger, ts_finding *finding,
                           const ts_sighting *seen, ts_error *error);

/* Once a save no longer names the finding. */
void ts_folder_drop_finding(ts_folder *folder, ts_finding_name name);

/* The ledger, and findings.json. */
bool ts_folder_save(ts_folder *folder, const ts_ledger *ledger, ts_error *error);

/* The same, with a case file for each suspect. */
bool ts_folder_finish(ts_folder *folder, const ts_ledger *ledger, ts_error *error);

/* findings.c: the document of findings.json. */
json_t *ts_findings_json(const ts_folder *folder, const ts_ledger *ledger, ts_arena *arena);

/* The version of the library behind a kernel, or "". */
const char *ts_kernel_version(const ts_folder *folder, const char *kernel);

#endif
