/* The part of make.h for a case that is judged on a sample. */
#include "cases/make/make.h"

bool ts_sample_fill_whole(const ts_sample *sample, void *const *inputs, ts_arena *arena,
                          ts_error *error) {
    ts_instance whole;
    ts_case_shape(&sample->recipe, &whole);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        whole.problem.inputs[i].data = inputs[i];
    }
    return ts_case_fill(&sample->recipe, &whole, arena, error);
}

/* Any other layout would need a second copy of the whole. */
static bool check_dense(const ts_case *recipe, ts_error *error) {
    bool dense = !recipe->channels_last_outputs;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        dense = dense && recipe->layouts[i].kind == TS_DENSE && recipe->layouts[i].offset == 0;
    }
    return dense || ts_fail(error, TS_BAD_INPUT, "a sampled case is always contiguous");
}

bool ts_sample_make(const ts_case *recipe, ts_arena *arena, ts_instance *instance,
                    ts_error *error) {
    if (!check_dense(recipe, error)) {
        return false;
    }
    const ts_sample *sample = ts_sample_plan(recipe, arena);
    ts_case_shape(recipe, instance);
    instance->problem = sample->part;
    instance->sample = sample;
    /* An arena of its own, since the caller's would keep the memory. */
    ts_arena passing = {0};
    void *inputs[TS_MAX_INPUTS] = {0};
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (sample->whole.inputs[i].present) {
            inputs[i] = ts_arena_take(&passing, ts_tensor_bytes(&sample->whole.inputs[i]), 1);
        }
    }
    bool made = ts_sample_fill_whole(sample, inputs, &passing, error);
    for (int i = 0; made && i < TS_MAX_INPUTS; i++) {
        ts_tensor whole = sample->whole.inputs[i];
        whole.data = inputs[i];
        if (whole.present) {
            instance->problem.inputs[i] = ts_sample_take(sample, i, &whole, arena);
        }
    }
    ts_arena_free(&passing);
    return made;
}
