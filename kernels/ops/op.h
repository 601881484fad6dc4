/* An op is a mathematical operation: its operands, dims and options as data, with functions for
 * its fp64 reference and its error bound. A problem is one instance of it. Nothing outside an op's
 * own file needs to know which op it has. */
#ifndef TS_KERNELS_OPS_OP_H
#define TS_KERNELS_OPS_OP_H

#include "core/tensor.h"
#include "core/text.h"
#include "kernels/ops/floor.h"

typedef struct ts_dim {
    const char *name;
    int64_t low, high; /* drawn from when a suite does not name it */
    bool optional;     /* a case may leave it out, and its axis with it */
    /* Or, if this names another dim, its axis stays and has that dim's length. Such a dim is absent
     * from a spec that does not ask for it, and never from a problem. */
    const char *follows;
    /* In a custom op. No input has an axis of this dim alone, so a case file states its length. */
    bool is_stated;
    bool only_limits; /* no operand has it at all: it is a limit on codes */
} ts_dim;

/* What an operand means, which decides its default dtype and values. */
typedef enum ts_role {
    TS_DATA,
    TS_LOGITS,    /* goes through exp, so -inf is ordinary */
    TS_GRADIENT,  /* an upstream gradient */
    TS_PARAMETER, /* a weight, a bias or a running mean */
    TS_VARIANCE,  /* must not be negative */
    TS_MASK,      /* added to scores; any axis may have length 1, and leading axes may be missing */
    TS_TARGET,    /* class numbers, lengths or other integer codes, made by `derive` */
    TS_SCALE,     /* of a quantised input: made by `derive`, shaped by `settle`, never negative */
    TS_RESULT,    /* a forward result in the storage dtype; as an input, made by `derive` */
    TS_STATISTIC  /* the same, but f32 by default (f64 for f64): mean, rstd, lse */
} ts_role;

typedef enum ts_presence {
    TS_REQUIRED,
    TS_USUAL,     /* present unless a config removes it: weight, bias */
    TS_ON_REQUEST /* absent unless a config names it: mask, c */
} ts_presence;

#define TS_AXIS(dim) (1U << (dim))

typedef struct ts_operand {
    const char *name;
    /* Each axis is the product of a set of dims, as TS_AXIS bits. Zero ends the list. */
    unsigned axes[TS_MAX_RANK];
    ts_role role;
    ts_presence presence;
    const char *dtype_of; /* the operand whose dtype it has by default; NULL for its role's */
    const char *scale;    /* for a quantised input, the input that scales it */
    const char *shape;    /* for a scale, its shape in words; `axes` are those of what it scales */
    bool is_integer;      /* in a custom op; it then always has `integer_dtype` */
    ts_dtype integer_dtype;
    unsigned below;   /* for a custom op's codes, the dims whose product they stay under, or 0 */
    bool has_ignored; /* a code may also be `ignored`, which marks an element to be skipped */
    int64_t ignored;
    bool is_extra; /* see runner/pool/optional_features.h */
    bool is_made;  /* by the user's function, unless a case gives it other values */
    int made_sign; /* 1 or -1 if all that the function makes has that sign, or else 0 */
} ts_operand;

/* Whether its default dtype is the op's `quantised_dtype`, and not the case's. */
static inline bool ts_operand_is_quantised(const ts_operand *operand) {
    return operand->scale || operand->role == TS_SCALE;
}

typedef enum ts_option_kind {
    TS_REAL,
    TS_INTEGER,
    TS_CHOICE /* its value is a position in `choices`; a flag's are "false" and "true" */
} ts_option_kind;

enum {
    TS_MAX_CHOICES = 8
};

/* An option that has a dim's name (group_norm's `groups`) always equals that dim. */
typedef struct ts_option_spec {
    const char *name;
    ts_option_kind kind;
    double usual;     /* the default; NAN when `settle` works it out */
    double low, high; /* the valid numbers, inclusive */
    const char *choices[TS_MAX_CHOICES];
    int unusual_count; /* numbers worth trying besides the default, for search */
    double unusual[TS_MAX_CHOICES];
    bool is_extra; /* see runner/pool/optional_features.h; search mostly leaves it at its default */
    /* It says which of several right answers a kernel gives, so only the user can set it: it is
     * never drawn, and a kernel need not take it. Conventions come last among an op's options. */
    bool is_convention;
} ts_option_spec;

/* A convention at its default is written nowhere, so adding one to an op changes no stored case. */
static inline bool ts_option_is_implied(const ts_option_spec *option, double value) {
    return option->is_convention && value == option->usual;
}

typedef struct ts_op ts_op;

/* Inputs are dense. Outputs have shapes and dtypes, but no data. An absent operand keeps its
 * shape and dtype, so the declared dtype of a recomputed statistic is known. */
typedef struct ts_problem {
    const ts_op *op;
    ts_dtype dtype; /* the storage dtype */
    int64_t dims[TS_MAX_DIMS];
    double options[TS_MAX_OPTIONS];
    ts_tensor inputs[TS_MAX_INPUTS];
    ts_tensor outputs[TS_MAX_OUTPUTS];
    /* The dense values that a quantised input was made from, or NULL where they are not known. */
    const float *unquantised[TS_MAX_INPUTS];
} ts_problem;

typedef struct ts_reference ts_reference;
struct ts_bound_request; /* see error_bound.h */
struct ts_rounding;

typedef void ts_bound_fn(const ts_problem *problem, const ts_reference *reference,
                         const struct ts_bound_request *request, ts_arena *arena);

/* How an op's outputs are cleared without its full bound: see floor.h. */
typedef struct ts_screening {
    /* Optional. Whether a problem's options allow it. */
    bool (*suits)(const ts_problem *problem);
    /* Gives each output's floor. Returns false where they may not hold. */
    bool (*floors)(const ts_problem *problem, const ts_extremes *extremes,
                   const struct ts_rounding *rounding, ts_floor *floors);

    /* These two only if the op's `reference` can fill a ts_screen. The first counts its exponents,
     * and the second adds to each output's zeroed `magnitudes` that is not NULL. */
    int64_t (*count_rows)(const ts_problem *problem);
    void (*sum_magnitudes)(const ts_problem *problem, const ts_term_sums *sums, ts_arena *arena);
} ts_screening;

/* What a reference keeps for that. */
typedef struct ts_screen {
    ts_term_sums sums[TS_MAX_OUTPUTS];
    double *exponents; /* ts_exponent_size of each row */
    ts_extremes extremes;
} ts_screen;

/* The exact answer, dense, for each present output. */
struct ts_reference {
    double *values[TS_MAX_OUTPUTS];
    const void *kept;      /* whatever the op keeps in the arena for its error bound */
    ts_screen *screen;     /* NULL unless the caller wants one, and the problem can have one */
    ts_bound_fn *estimate; /* for a custom op, which has no bound of its own; or else NULL */
};

/* Each list ends at its first row with no name. */
struct ts_op {
    const char *name;
    const char *summary; /* one line, for `tolsweep list` */
    ts_dim dims[TS_MAX_DIMS];
    ts_operand inputs[TS_MAX_INPUTS];
    ts_operand outputs[TS_MAX_OUTPUTS];
    ts_option_spec options[TS_MAX_OPTIONS];
    bool folds_rows;          /* a file's leading axes, however many, count as the first dim */
    bool is_made;             /* a custom op with `make_inputs`: see cases/config/made_op.h */
    bool multiplies_matrices; /* so a good GPU kernel gives narrow operands to tensor cores */
    /* The dims, as TS_AXIS bits, whose entries never meet: any of them make a smaller problem with
     * the same answers, in every output that has that dim. A large case can then be sampled. */
    unsigned independent_dims;
    const void *family; /* for functions that several ops share: how this one differs */

    /* Optional. Applies what the tables cannot say, once shapes are set and before there is any
     * data: operands and outputs that depend on options, and defaults that depend on dims. */
    void (*settle)(ts_problem *problem);

    /* Optional. Refuses options and dtypes that do not go together, before there is any data. */
    bool (*admits)(const ts_problem *problem, ts_error *error);

    /* Optional. Refuses inputs that have no meaning, such as a target past the last class. */
    bool (*check)(const ts_problem *problem, ts_error *error);

    /* Optional. Writes the inputs in `which` (a bit each; only those of a derived role) from
     * the others and the seed, in a fixed order and with no libm, so that every host makes
     * the same bits. With a scale it writes the input that it scales, from `unquantised`. */
    void (*derive)(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena);

    /* Fills reference->values, which the caller has allocated. */
    void (*reference)(const ts_problem *problem, ts_reference *reference, ts_arena *arena);

    /* How far a correct kernel may lie from the reference. */
    ts_bound_fn *bound;
    const ts_screening *screening; /* optional */
    unsigned ignored_roundings;    /* the TS_ROUNDED_ bits that `bound` never reads */

    /* Optional. Whether W allows for an approximate function whose error sigma leaves out. */
    bool (*approximates)(const ts_problem *problem);

    /* Only for an op with quantised inputs: the default dtype of one of those or of a scale, and
     * the relative L2 distance from the reference to the answer for the unquantised values. */
    ts_dtype (*quantised_dtype)(const double *options, const ts_operand *operand);
    double (*quantisation_error)(const ts_problem *problem, const ts_reference *reference,
                                 ts_arena *arena);
};

/* The built-in ops, ending in NULL. */
extern const ts_op *const ts_ops[];

/* Those that have `fused` and `unfused` kernels. The others serve only outside kernels. */
extern const ts_op *const ts_ops_with_kernels[];

bool ts_op_find(const char *name, const ts_op **op, ts_error *error);

int ts_op_dim_count(const ts_op *op);
int ts_op_input_count(const ts_op *op);
int ts_op_output_count(const ts_op *op);
int ts_op_option_count(const ts_op *op);

/* The dim that gives this one its length: itself, or the one that it follows. */
int ts_dim_source(const ts_op *op, const int64_t *dims, int dim);

/* A bit for each input that the option `saved` gives or withholds. */
unsigned ts_op_saved_inputs(const ts_op *op);

static inline bool ts_role_is_derived(ts_role role) {
    return role == TS_TARGET || role == TS_SCALE || role == TS_RESULT || role == TS_STATISTIC;
}

/* Whether a kernel may return this output in the storage dtype, where a wider one is due. */
static inline bool ts_output_may_be_narrow(const ts_op *op, int output) {
    return op->is_made || op->outputs[output].role == TS_STATISTIC;
}

/* The length of a dim, taking an absent one as 1. */
static inline int64_t ts_dim_or_1(const ts_problem *problem, int dim) {
    return problem->dims[dim] == TS_ABSENT ? 1 : problem->dims[dim];
}

static inline const ts_tensor *ts_input_or_null(const ts_problem *problem, int input) {
    return problem->inputs[input].present ? &problem->inputs[input] : NULL;
}

bool ts_option_parse(const ts_option_spec *option, const char *text, double *value,
                     ts_error *error);
ts_shown ts_option_show(const ts_option_spec *option, double value);

/* All that fixes a problem but its values. */
typedef struct ts_problem_spec {
    const ts_op *op;
    ts_dtype dtype;
    int64_t dims[TS_MAX_DIMS];
    double options[TS_MAX_OPTIONS];
    unsigned absent; /* a bit for each optional input that is left out */
    /* Dtypes that differ from the default, or TS_DEFAULT_DTYPE. */
    int input_dtypes[TS_MAX_INPUTS];
    int output_dtypes[TS_MAX_OUTPUTS];
    /* For a mask: a bit for each axis that has length 1, and how many leading axes it lacks. */
    unsigned unit_axes[TS_MAX_INPUTS];
    int missing_axes[TS_MAX_INPUTS];
} ts_problem_spec;

enum {
    TS_DEFAULT_DTYPE = -1
};

/* The op's defaults, with each required dim at its lowest and each optional one absent. */
ts_problem_spec ts_problem_spec_start(const ts_op *op, ts_dtype dtype);

/* About its multiply-adds: the product of its dims. One that can follow another stands beside it in
 * the work, so only the longer counts. */
double ts_problem_spec_work(const ts_problem_spec *spec);

/* Sets every shape, stride and dtype, and settles the problem. No tensor has data yet. */
void ts_problem_shape(ts_problem *problem, const ts_problem_spec *spec);

/* Whether the op admits the spec's options and dtypes. */
bool ts_problem_spec_check(const ts_problem_spec *spec, ts_error *error);

/* Whether the op admits a problem, and its inputs have a meaning. */
bool ts_problem_check(const ts_problem *problem, ts_error *error);

/* NAN unless the problem has quantised inputs, and knows what they were made from. */
double ts_quantisation_error(const ts_problem *problem, const ts_reference *reference,
                             ts_arena *arena);

/* The context of a reference's loop, when it is shared out: see core/parallel.h. */
typedef struct ts_solving {
    const ts_problem *problem;
    const ts_reference *reference;
} ts_solving;

/* Calls the op's `derive`, and gives the NaNs that it made the same bits on every host. */
void ts_problem_derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena);

/* Allocates the answer from the arena, and computes it. Not for a custom op, which has no
 * `reference` here: see runner/custom/reference.h. */
void ts_problem_solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena);

/* The same, and keeps a screen if it can. The verdicts are the same with it, and usually much
 * cheaper. But the score of an output that it clears is only an upper estimate. */
void ts_problem_solve_with_screen(const ts_problem *problem, ts_reference *reference,
                                  ts_arena *arena);

/* Whether the op has floors, and the problem's options allow them. It needs no data. */
bool ts_problem_has_floors(const ts_problem *problem);

/* Whether an input counts among a problem's ts_extremes. */
static inline bool ts_input_has_extreme(const ts_problem *problem, int input) {
    ts_role role = problem->op->inputs[input].role;
    return problem->inputs[input].present && role != TS_MASK && role != TS_TARGET;
}

#endif
