/* The names of a search's files. Its folder may also hold a user's files, and a script that the
 * user has edited. None of those is ever replaced or deleted: the search takes another name. */
#ifndef TS_FUZZ_SEARCH_OWN_FILES_H
#define TS_FUZZ_SEARCH_OWN_FILES_H

#include "core/error.h"
#include "core/memory.h"

#define TS_CASE_ENDING ".safetensors"
#define TS_SCRIPT_ENDING ".py"
#define TS_PREDECESSOR_ENDING "-before.safetensors"

/* A finding's files are finding-N.*, or else finding-N-2.* and so on. */
typedef struct ts_finding_name {
    int number;
    int skipped; /* names that were taken */
} ts_finding_name;

const char *ts_finding_file(ts_arena *arena, ts_finding_name name, const char *ending);

/* The first name under which the finding's files can be written. */
ts_finding_name ts_free_finding_name(const char *folder, int number, ts_arena *arena);

/* Deletes the files, unless one of them is now the user's, who may then need the others. */
void ts_delete_finding_files(const char *folder, ts_finding_name name, ts_arena *arena);

/* The name under which a suspect's case file can be written. */
const char *ts_suspect_file(const char *folder, int target, int output, ts_arena *arena);

/* The same for one of a finding's other triggers. */
const char *ts_trigger_file(const char *folder, int finding, int trigger, ts_arena *arena);

/* Deletes the files of every finding, trigger and suspect, unless they are now the user's. */
void ts_delete_all_own_files(const char *folder, ts_arena *arena);

/* The script with a last line by which an edit to it can be told. */
const char *ts_script_with_checksum(const char *script, ts_arena *arena);

/* Refuses a findings.json that no search wrote. */
bool ts_check_findings_file(const char *path, ts_error *error);

#endif
