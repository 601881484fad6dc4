/* What the parts of ts_case_file_interpret share. Operands are numbered as in ts_operand_at. */
#ifndef TS_CASES_FILE_READER_H
#define TS_CASES_FILE_READER_H

#include "cases/file/case_file.h"

/* Where a key was found. A later source overrides an earlier one. */
typedef enum ts_key_source {
    TS_FROM_NESTED_DICT,
    TS_FROM_FILE,
    TS_FROM_FLAG
} ts_key_source;

typedef struct ts_key {
    const char *name; /* as its author spelt it: "kwargs.epsilon" */
    const char *value;
    ts_key_source source;
    bool is_native; /* see ts_key_is_native */
} ts_key;

/* The keys that are not options, but say how the tensors or the options are to be read. They are
 * numbered after the options, since any key is resolved to one or the other. */
enum {
    TS_KEY_DIM = TS_MAX_OPTIONS,
    TS_KEY_NORMALIZED_SHAPE,
    TS_KEY_LAYOUT,
    TS_KEY_OUT_LAYOUT,
    TS_KEY_LSE_LAYOUT,
    TS_KEY_GRAD_LAYOUT,
    TS_KEY_BOOL_MASK,
    TS_KEY_WINDOW_SIZE,
    TS_KEY_WINDOW_LEFT,
    TS_KEY_WINDOW_RIGHT,
    TS_KEY_TRANSPOSE_A,
    TS_KEY_TRANSPOSE_B,
    TS_KEY_ALLOW_TF32,
    TS_KEY_COUNT
};

typedef struct ts_file_reader {
    ts_arena *arena;
    const ts_op *op;
    const ts_safetensors *file;
    const ts_file_overrides *overrides;
    bool is_own;                 /* tolsweep wrote the file */
    bool *is_taken;              /* for each of the file's tensors: it is an operand, or a key */
    ts_buffer keys;              /* of ts_key: all that the file gives, and then the flags */
    ts_key stated[TS_KEY_COUNT]; /* the key that decides each; its name is NULL if none does */
    ts_buffer ignored;           /* of const char *: the patterns of the key `ignore` */

    ts_problem_spec spec;
    ts_precision precision;
    ts_setting setting;
    unsigned mutated;                     /* as in ts_instance */
    unsigned stated_options;              /* a bit each */
    unsigned stated_dims;                 /* likewise */
    bool stated_dtype;                    /* of the whole case */
    const char *strides[TS_MAX_OPERANDS]; /* the metadata's text, or NULL */
    const char *offsets[TS_MAX_OPERANDS];

    ts_tensor found[TS_MAX_OPERANDS]; /* with the axes in the op's order; or not present */
    ts_saved_axes saved[TS_MAX_OPERANDS];
    bool declined[TS_MAX_OPERANDS]; /* the user mapped it to "none" */

    int unused_count;
    ts_buffer notes;        /* of const char * */
    ts_buffer unexplained;  /* likewise, as in ts_case_file */
    ts_buffer alternatives; /* of ts_alternative */
} ts_file_reader;

static inline void ts_file_note(ts_file_reader *reader, const char *note) {
    *TS_PUSH(&reader->notes, const char *) = note;
}

static inline void ts_file_offer(ts_file_reader *reader, ts_alternative reading) {
    *TS_PUSH(&reader->alternatives, ts_alternative) = reading;
}

static inline ts_tensor *ts_problem_operand(ts_problem *problem, int operand) {
    return operand < TS_MAX_INPUTS ? &problem->inputs[operand]
                                   : &problem->outputs[operand - TS_MAX_INPUTS];
}

/* values.c: a value's text, which is often what Python's str() or json.dumps made of it. */

bool ts_value_is_none(const char *text);

/* Without the brackets, quotes and type names around it: "3, 4" of "torch.Size([3, 4])". */
const char *ts_value_bare(const char *text, ts_arena *arena);

/* The items of a list, or the one value that is no list. */
ts_names ts_value_items(const char *text, ts_arena *arena);

/* Up to TS_MAX_RANK whole numbers. Returns their count, or -1 for any other value. */
int ts_value_integers(const char *text, int64_t *values, ts_arena *arena);

/* Adds a ts_metadatum for each item of a dict. False if the text is no dict. */
bool ts_value_dict(const char *text, ts_arena *arena, ts_buffer *items);

/* vocabulary.c: the names that frameworks and their users have for things. */

/* Whether a name matches one of the shell patterns, in any case. */
bool ts_name_matches(ts_names patterns, const char *name);

/* A nested dict gives names such as "kwargs.eps". */
const char *ts_last_part(const char *name);

/* Whether a key's name is one that tolsweep itself writes, other than an option's. */
bool ts_key_is_native(const ts_op *op, const char *name);

/* The option, or the TS_KEY_, that a key's name stands for; or -1. */
int ts_key_meaning(const ts_op *op, const char *name);

/* The operand that a tensor's name stands for, or -1. */
int ts_operand_meaning(const ts_op *op, const char *name);

/* harmless.c */

/* Whether a key is known to have no bearing on the answer. */
bool ts_key_is_harmless(const ts_file_reader *reader, const ts_key *key);

/* False for a size, such as num_heads, that is not the length of the axis that it names. */
bool ts_key_fits_problem(const ts_file_reader *reader, const ts_key *key,
                         const ts_problem *problem);

/* Whether a tensor's name marks it as the test's own expected value. */
bool ts_is_expected_value(const char *name);

/* For a key that asks for what no op does, what to do instead. Otherwise NULL. */
const char *ts_key_unsupported(const ts_key *key, ts_arena *arena);

/* keys.c */

/* Collects the keys of the flags and the metadata, and of the spare tensors that hold numbers. */
void ts_file_collect_keys(ts_file_reader *reader);

/* metadata.c */

bool ts_file_apply_keys(ts_file_reader *reader, ts_error *error);

/* defaults.c */

/* Once the dtype is settled, reads what None means, and offers other libraries' defaults. */
void ts_file_read_defaults(ts_file_reader *reader);

/* operands.c */

/* Fills `found`, and `rows` with each operand's tensor in the file, or -1. */
bool ts_file_match_tensors(ts_file_reader *reader, int *rows, ts_error *error);

/* Checks what was found, and gives it the dtypes that the keys state. */
bool ts_file_take_tensors(ts_file_reader *reader, const int *rows, ts_error *error);

/* Takes a key as an operand, if it holds the numbers of one that the file has no tensor for. */
bool ts_file_take_numbers(ts_file_reader *reader, const ts_key *key);

bool ts_file_fail_missing(const ts_file_reader *reader, int input, ts_error *error);

/* unused.c */

/* For a key that tolsweep cannot use. It refuses one that is surely a slip, and records others. */
bool ts_file_skip_key(ts_file_reader *reader, const ts_key *key, ts_error *error);

/* Once the dims are known, lists as unexplained each harmless key that contradicts them. */
void ts_file_check_sizes(ts_file_reader *reader, const ts_problem *problem);

/* As ts_file_skip_key, for the tensors that are left over. */
bool ts_file_skip_tensors(ts_file_reader *reader, ts_problem *problem, ts_error *error);

const char *ts_list_names(ts_names names, ts_arena *arena);

/* row_axes.c, attention_axes.c and product_axes.c: each brings the tensors of one family of ops
 * from the forms that frameworks take to the op's own. */

bool ts_op_reduces_rows(const ts_op *op);
bool ts_op_is_attention(const ts_op *op);
bool ts_op_is_plain_product(const ts_op *op);

bool ts_file_arrange_rows(ts_file_reader *reader, ts_error *error);
bool ts_file_arrange_attention(ts_file_reader *reader, ts_error *error);
bool ts_file_arrange_product(ts_file_reader *reader, ts_error *error);

/* attention_mask.c */

/* Turns a boolean mask and flash-attention's window into the op's own mask and options. */
bool ts_file_read_visibility(ts_file_reader *reader, ts_error *error);

/* strides.c */

void ts_file_set_found(ts_file_reader *reader, int operand, ts_tensor tensor);

/* Puts an operand's saved axes in another order, unless that is NULL, and then gives it a shape of
 * the same size. */
void ts_file_rearrange(ts_file_reader *reader, int operand, const int *order, int rank,
                       const int64_t *shape);

/* Gives an operand values that the file does not hold as such, and so no layout either. */
void ts_file_replace(ts_file_reader *reader, int operand, ts_tensor tensor);

/* The placement that the metadata gives an operand, which already has its shape and any data. */
bool ts_file_placement(ts_file_reader *reader, int operand, const ts_tensor *tensor,
                       ts_placement *placement, ts_error *error);

/* shapes.c */

/* Works out the spec's dims, and the axes of a mask, from the tensors that were found. */
bool ts_file_infer_dims(ts_file_reader *reader, ts_error *error);

/* Whether a tensor of the file can stand for an operand of the shaped problem. */
bool ts_file_shape_fits(const ts_file_reader *reader, int operand, const ts_tensor *tensor,
                        const ts_tensor *expected);

/* The elements of a shape, as a double, which cannot overflow. */
double ts_shape_size(const ts_tensor *shape);

/* Whether two shapes differ in nothing but axes of length 1. */
bool ts_same_squeezed(const ts_tensor *a, const ts_tensor *b);

/* "[batch, kv_heads * group, q_len, head_dim]" */
const char *ts_operand_axes(const ts_op *op, const ts_operand *operand, ts_arena *arena);

#endif
