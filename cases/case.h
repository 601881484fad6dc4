/* A case is a recipe: a few hundred bytes that fix every bit of a problem's inputs, and that one
 * line of text spells out. An instance is the thing made from it, or read from a case file. */
#ifndef TS_CASES_CASE_H
#define TS_CASES_CASE_H

#include "cases/fill.h"
#include "cases/layout.h"
#include "core/params.h"
#include "core/precision.h"
#include "kernels/ops/op.h"

enum {
    TS_LONGEST_DIM = INT32_MAX,
    TS_LARGEST_SAMPLE = 1 << 20
};

/* A case file that a case takes inputs from. */
typedef struct ts_capture {
    uint64_t hash;  /* that its contents must have, or 0 */
    char path[512]; /* empty for none */
} ts_capture;

typedef struct ts_case {
    ts_problem_spec spec;
    ts_fill fills[TS_MAX_INPUTS];
    ts_layout layouts[TS_MAX_INPUTS];
    bool channels_last_outputs;
    ts_precision precision;
    unsigned mutated; /* a bit for each input that a kernel may overwrite */
    uint64_t seed;
    ts_setting setting; /* for the kernel; it changes no input */
    ts_capture capture;
    int64_t sample; /* random rows or heads to judge it on, or 0 for all of it */
} ts_case;

typedef struct ts_sample ts_sample; /* see sample.h */

/* The problem holds dense inputs, which only the judge sees. A kernel gets copies, placed so. */
typedef struct ts_instance {
    ts_problem problem;
    ts_precision precision;
    ts_placement inputs[TS_MAX_INPUTS];
    ts_placement outputs[TS_MAX_OUTPUTS];
    ts_setting setting;
    unsigned mutated;
    const ts_case *unmade;   /* until the runner has had `make_inputs` give the inputs; or NULL */
    const ts_sample *sample; /* NULL unless the problem is a sample of what the kernel gets */
} ts_instance;

/* The ops that names can refer to besides the built-in ones: a config's own. May be NULL. */
typedef struct ts_custom_ops {
    int count;
    const ts_op **items;
} ts_custom_ops;

bool ts_op_lookup(const ts_custom_ops *custom, const char *name, const ts_op **op, ts_error *error);

/* The op's defaults: see ts_problem_spec_start. */
ts_case ts_case_start(const ts_op *op, ts_dtype dtype);

/* What fills an operand when nothing says otherwise. */
ts_fill ts_usual_fill(const ts_operand *operand);

/* The fill, kept to the sign that the operand's values must have, if they have one. */
ts_fill ts_fill_with_sign(const ts_operand *operand, ts_fill fill);

/* Refuses `derived` for an operand that the op cannot make. */
bool ts_fill_suits(const ts_fill *fill, const ts_operand *operand, ts_error *error);

/* Refuses a parameter's name that already means something for the op. */
bool ts_param_name_is_free(const ts_op *op, const char *name, ts_error *error);

/* A case's own dtype, which must be a float format. */
bool ts_storage_dtype_parse(const char *text, ts_dtype *dtype, ts_error *error);

enum {
    TS_MAX_OPERANDS = TS_MAX_INPUTS + TS_MAX_OUTPUTS /* numbered with the inputs first */
};

/* Finds an input or an output by name. */
bool ts_operand_parse(const ts_op *op, const char *name, int *operand, ts_error *error);

/* The same, and reads a dtype that it can have. */
bool ts_operand_dtype_parse(const ts_op *op, const char *name, const char *text, int *operand,
                            ts_dtype *dtype, ts_error *error);

const ts_operand *ts_operand_at(const ts_op *op, int operand);
int *ts_problem_spec_dtype_at(ts_problem_spec *spec, int operand);

/* Its axes, with those that a case may leave out. */
int ts_operand_rank(const ts_operand *operand);

/* More than any machine holds, and small enough that no size or stride overflows. */
#define TS_LARGEST_CASE_BYTES 0x1p44

/* About the bytes of the inputs and outputs. A double, so that it cannot overflow. */
double ts_problem_spec_bytes(const ts_problem_spec *spec);

/* Of the present inputs' values, in order. */
uint64_t ts_instance_hash(const ts_instance *instance);

/* Of the largest input that the kernel gets. */
int64_t ts_instance_elements(const ts_instance *instance);

/* "softmax dtype=bf16 rows=4 cols=100 x=normal(0,1) seed=7". docs/config.md gives the words. */
const char *ts_case_text(const ts_case *recipe, ts_arena *arena);
bool ts_case_parse(const char *text, const ts_custom_ops *custom, ts_case *recipe, ts_error *error);

#endif
