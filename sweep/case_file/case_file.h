/* A case file is safetensors: an op's operands under their names, with the op, its options, the
 * precision and the layouts in the metadata. docs/judge.md describes it. */
#ifndef TS_SWEEP_CASE_FILE_CASE_FILE_H
#define TS_SWEEP_CASE_FILE_CASE_FILE_H

#include "core/safetensors.h"
#include "sweep/case/case.h"

/* What a user says on top of a file. Zero-initialise one for nothing. */
typedef struct ts_file_overrides {
    const ts_custom_ops *custom;
    const char *op;
    int setting_count;
    const ts_metadatum *settings; /* keys as in the metadata, whose values they replace */
    int map_count;
    const ts_metadatum *maps; /* an operand, and the tensor that holds it or "none" */
} ts_file_overrides;

typedef struct ts_case_file {
    ts_instance instance;
    ts_outline outline;
    /* As some kernel returned them: dense, in the problem's shapes, and not present where the file
     * lacks one. */
    ts_tensor outputs[TS_MAX_OUTPUTS];
    /* The same in the file's shapes, which may have more leading axes. */
    ts_tensor unfolded[TS_MAX_OUTPUTS];
    const char *sampled_from; /* the text of the case that it holds a sample of, or NULL */
    int note_count;
    const char **notes; /* what the file holds that was not used, and why */
} ts_case_file;

/* Everything comes from the arena. A failure names the path. */
bool ts_case_file_read(const char *path, const ts_file_overrides *overrides, ts_arena *arena,
                       ts_case_file *file, ts_error *error);

/* The same for tensors that are already in memory. They must be dense, and outlive the result. */
bool ts_case_file_interpret(const ts_safetensors *tensors, const ts_file_overrides *overrides,
                            ts_arena *arena, ts_case_file *file, ts_error *error);

/* `outputs` has a tensor for each of the op's outputs, or is NULL. `kernel`, the name of what made
 * them, may be NULL too. */
bool ts_case_file_write(const char *path, const ts_instance *instance, const ts_tensor *outputs,
                        const char *kernel, ts_error *error);

#endif
