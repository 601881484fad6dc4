/* A search's folder: findings.json, each finding's case file and script, and what a later run needs
 * to go on. Every file is replaced whole, so a kill at any moment leaves it usable. */
#ifndef TS_FUZZ_OUTPUT_DIR_H
#define TS_FUZZ_OUTPUT_DIR_H

#include "fuzz/search/search_state.h"
#include "fuzz/search_journal.h"
#include "sweep/run_writer.h"

#include <jansson.h>

typedef struct ts_output_dir {
    const char *path;
    const char *config_path;
    ts_device device;
    const ts_origin *origin; /* rank 0's, for the kernels' versions */
    ts_search_journal journal;
    bool is_finished; /* so the case files of suspects and other triggers are there */
    ts_pool pool;     /* for the cases that a suite's `make_inputs` must make again */
    ts_arena arena;
} ts_output_dir;

/* Set the fields before `journal`, and zero the rest. Makes the folder, or fills the search state
 * from an earlier search of the same config and code. The policy settles any other search. A folder
 * that holds other work is refused. */
bool ts_output_dir_open(ts_output_dir *folder, ts_startup *startup, const ts_stale_policy *policy,
                        ts_search_state *search_state, ts_error *error);

/* Even if opening failed. */
void ts_output_dir_close(ts_output_dir *folder);

/* The finding's case file and script, under a name that is noted in it. The outputs follow `seen`.
 */
bool ts_output_dir_put_finding(ts_output_dir *folder, const ts_search_state *search_state,
                               ts_finding *finding, const ts_failure *seen, ts_error *error);

/* Once a save no longer names the finding. */
void ts_output_dir_drop_finding(ts_output_dir *folder, ts_finding_name name);

/* The search state, and findings.json. */
bool ts_output_dir_save(ts_output_dir *folder, const ts_search_state *search_state,
                        ts_error *error);

/* The same, with a case file for each suspect and other trigger whose case has no text. */
bool ts_output_dir_finish(ts_output_dir *folder, const ts_search_state *search_state,
                          ts_error *error);

/* findings_json.c: the document of findings.json. */
json_t *ts_findings_json(const ts_output_dir *folder, const ts_search_state *search_state,
                         ts_arena *arena);

/* The version of the library behind a kernel, or "". */
const char *ts_kernel_version(const ts_output_dir *folder, const char *kernel);

#endif
