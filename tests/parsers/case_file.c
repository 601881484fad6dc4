/* A case file that is accepted holds a problem that its op can solve. Only safetensors are tried,
 * since the other formats are converted to it. */
#include "cases/file/case_file.h"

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
    ts_safetensors tensors;
    ts_buffer contents = {0};
    ts_buffer_append(&contents, data, size);
    ts_case_file_is_own("", contents.data, contents.size);
    if (ts_safetensors_parse(&contents, &arena, &tensors, &error) &&
        ts_case_file_interpret(&tensors, &(ts_file_overrides){0}, &arena, &file, &error) &&
        is_small(&file.instance.problem)) {
        ts_reference reference;
        ts_problem_solve(&file.instance.problem, &reference, &arena);
    }
    ts_buffer_free(&contents);
    ts_arena_free(&arena);
    return 0;
}
