/* Cases whose inputs come from a case file, such as a call that a real model made. The recipe names
 * the file, and says `captured` for each fill and layout that is the file's. */
#ifndef TS_CASES_MAKE_CAPTURED_H
#define TS_CASES_MAKE_CAPTURED_H

#include "cases/file/case_file.h"

/* Refuses, by its name, a file that cannot be read or is of another op. */
bool ts_capture_read(const char *path, const ts_op *op, ts_arena *arena, ts_case_file *file,
                     ts_error *error);

/* Of all that a case can take from the file. Never 0. */
uint64_t ts_capture_hash(const ts_case_file *file);

/* The case that is just the file's, but with no `capture` yet. */
ts_case ts_capture_recipe(const ts_case_file *file);

/* Writes the inputs whose fill is `captured`, and places those whose layout is. An input that is
 * smaller than the file's is its leading block. Refuses a file that has changed. */
bool ts_capture_apply(const ts_case *recipe, ts_instance *instance, ts_arena *arena,
                      ts_error *error);

#endif
