/* What the parts of ts_case_file_interpret share. Operands are numbered as in ts_operand_at. */
#ifndef TS_SWEEP_CASE_FILE_READER_H
#define TS_SWEEP_CASE_FILE_READER_H

#include "sweep/case_file/case_file.h"

typedef struct ts_file_reader {
    ts_arena *arena;
    const ts_op *op;
    ts_outline outline;
    ts_precision precision;
    ts_setting setting;
    unsigned stated_options;              /* a bit each */
    unsigned stated_dims;                 /* likewise */
    bool stated_dtype;                    /* of the whole case */
    ts_tensor found[TS_MAX_OPERANDS];     /* as the file has them; not present where it has none */
    bool declined[TS_MAX_OPERANDS];       /* the user mapped it to "none" */
    const char *strides[TS_MAX_OPERANDS]; /* the metadata's text, or NULL */
    const char *offsets[TS_MAX_OPERANDS];
    ts_buffer notes; /* of const char * */
} ts_file_reader;

static inline void ts_file_note(ts_file_reader *reader, const char *note) {
    *TS_PUSH(&reader->notes, const char *) = note;
}

static inline ts_tensor *ts_problem_operand(ts_problem *problem, int operand) {
    return operand < TS_MAX_INPUTS ? &problem->inputs[operand]
                                   : &problem->outputs[operand - TS_MAX_INPUTS];
}

/* metadata.c */

/* The option that a name such as "epsilon", "is_causal" or "casual" seems to mean, or NULL. */
const char *ts_file_option_meant(const ts_op *op, const char *key);

bool ts_file_apply_settings(ts_file_reader *reader, const ts_safetensors *file,
                            const ts_file_overrides *overrides, ts_error *error);

/* shapes.c */

/* Works out the outline's dims, and the axes of a mask, from the tensors that were found. */
bool ts_file_infer_dims(ts_file_reader *reader, ts_error *error);

/* Whether a tensor of the file can stand for an operand of the shaped problem. */
bool ts_file_shape_fits(const ts_file_reader *reader, int operand, const ts_tensor *tensor,
                        const ts_tensor *expected);

/* "[batch, kv_heads * group, q_len, head_dim]" */
const char *ts_operand_axes(const ts_op *op, const ts_operand *operand, ts_arena *arena);

/* layout.c */

/* The placement that the metadata gives an operand, which already has its shape and any data. */
bool ts_file_placement(ts_file_reader *reader, int operand, const ts_tensor *tensor,
                       ts_placement *placement, ts_error *error);

#endif
