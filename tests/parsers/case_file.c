/* A case file that is accepted holds a problem that its op can solve. */
#include "sweep/case_file/case_file.h"

#include "tests/parsers/target.h"

static bool is_small(const ts_problem *problem) {
    double product = 1;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        product *= (double)ts_max(problem->dims[i], 1);
    }
    return product < SMALL_CASE_BYTES;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ts_arena arena = {0};
    ts_error error;
    ts_case_file file;
    const char *path = scratch_path(&arena);
    write_scratch(path, data, size);
    if (ts_case_file_read(path, &(ts_file_overrides){0}, &arena, &file, &error) &&
        is_small(&file.instance.problem)) {
        ts_reference reference;
        ts_problem_solve(&file.instance.problem, &reference, &arena);
    }
    unlink(path);
    ts_arena_free(&arena);
    return 0;
}
