/* A verdict on outputs from elsewhere is only as good as the reading of their file. So a `bug` is
 * judged again under the other things that the file may have meant, and is withheld while any key
 * that may bear on the answer is unused. */
#ifndef TS_RUNNER_DIAGNOSE_READINGS_H
#define TS_RUNNER_DIAGNOSE_READINGS_H

#include "cases/file/case_file.h"
#include "runner/diagnose/diagnosis.h"

/* As ts_diagnose_outputs, for a file that was read with these overrides. Where there can be no
 * verdict, it fails with TS_BAD_INPUT, and says what would settle it. It may add to the notes. */
bool ts_diagnose_file(ts_pool *pool, const ts_kernel_set *kernel_set,
                      const ts_file_overrides *overrides, ts_case_file *file, ts_arena *arena,
                      ts_diagnosis *diagnosis, ts_error *error);

#endif
