/* A verdict on outputs from elsewhere is only as good as the reading of their file. So a `bug` is
 * judged again under the other things that the file may have meant, and is withheld while any key
 * that may bear on the answer is unused. */
#ifndef TS_SWEEP_REVIEW_READINGS_H
#define TS_SWEEP_REVIEW_READINGS_H

#include "sweep/case_file/case_file.h"
#include "sweep/review/review.h"

/* As ts_review_outputs, for a file that was read with these overrides. Where there can be no
 * verdict, it fails with TS_BAD_INPUT, and says what would settle it. It may add to the notes. */
bool ts_review_file(ts_pool *pool, const ts_lineup *lineup, const ts_file_overrides *overrides,
                    ts_case_file *file, ts_arena *arena, ts_review *review, ts_error *error);

#endif
