/* A case file is safetensors: an op's operands under their names, with the op, its options, the
 * precision and the layouts in the metadata. docs/judge.md describes it. */
#ifndef TS_CASES_FILE_CASE_FILE_H
#define TS_CASES_FILE_CASE_FILE_H

#include "cases/case.h"
#include "core/output_file.h"
#include "core/safetensors.h"

/* What a user says on top of a file. Zero-initialise one for nothing. */
typedef struct ts_file_overrides {
    const ts_custom_ops *custom;
    const char *op;
    int setting_count;
    const ts_metadatum *settings; /* keys as in the metadata, whose values they replace */
    int map_count;
    const ts_metadatum *maps; /* an operand, and the tensor that holds it or "none" */
} ts_file_overrides;

/* An operand as a file has it, which may be with more axes than the op's, or in another order. */
typedef struct ts_saved_axes {
    ts_tensor tensor;
    int order[TS_MAX_RANK]; /* the file's axes, in the op's order */
} ts_saved_axes;

/* The index in the file's tensor of the element that has this index in the op's. */
int64_t ts_saved_index(const ts_saved_axes *saved, int64_t index);

/* Something else that a file may have meant, and the key that would say so. */
typedef struct ts_alternative {
    const char *cause; /* "a reduction over axis 0" */
    const char *key, *value;
    const char *assumed; /* the value that was taken, if the file makes it no likelier; or NULL */
} ts_alternative;

typedef struct ts_case_file {
    ts_safetensors source;
    ts_instance instance;
    ts_problem_spec spec;
    /* As some kernel returned them: dense, in the problem's shapes, and not present where the file
     * lacks one. */
    ts_tensor outputs[TS_MAX_OUTPUTS];
    ts_saved_axes saved[TS_MAX_OUTPUTS];
    const char *sampled_from; /* the text of the case that it holds a sample of, or NULL */
    int note_count;
    const char **notes; /* what the file holds that was not used, and how the rest was read */
    int unexplained_count;
    const char **unexplained; /* the unused keys and tensors that may bear on the answer */
    int alternative_count;
    const ts_alternative *alternatives;
} ts_case_file;

/* Everything comes from the arena. A failure names the path. */
bool ts_case_file_read(const char *path, const ts_file_overrides *overrides, ts_arena *arena,
                       ts_case_file *file, ts_error *error);

/* The same for tensors that are already in memory. They must be dense, and outlive the result. */
bool ts_case_file_interpret(const ts_safetensors *tensors, const ts_file_overrides *overrides,
                            ts_arena *arena, ts_case_file *file, ts_error *error);

/* `outputs` has a tensor for each of the op's outputs, or is NULL. `kernel`, the name of what made
 * them, may be NULL too. It replaces only what ts_case_file_check_path passes. */
bool ts_case_file_write(const char *path, const ts_instance *instance, const ts_tensor *outputs,
                        const char *kernel, ts_error *error);

/* Refuses a path that holds anything but a case file that tolsweep wrote. */
bool ts_case_file_check_path(const char *path, ts_error *error);

/* Whether tolsweep wrote the file that starts with these bytes. */
ts_is_own_output ts_case_file_is_own;

#endif
