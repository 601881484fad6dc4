/* A case text that is accepted gives a case whose own text gives the same inputs. */
#include "cases/case.h"
#include "cases/make/make.h"
#include "tests/parsers/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ts_arena arena = {0};
    ts_error error;
    ts_case recipe;
    ts_instance first;
    if (ts_case_parse(ts_arena_copy_text(&arena, (const char *)data, size), NULL, &recipe,
                      &error) &&
        ts_problem_spec_bytes(&recipe.spec) < SMALL_CASE_BYTES &&
        ts_case_make(&recipe, &arena, &first, &error)) {
        const char *text = ts_case_text(&recipe, &arena);
        ts_instance second;
        require(ts_case_parse(text, NULL, &recipe, &error) &&
                    ts_case_make(&recipe, &arena, &second, &error),
                error.message);
        require(ts_instance_hash(&first) == ts_instance_hash(&second), text);
    }
    ts_arena_free(&arena);
    return 0;
}
