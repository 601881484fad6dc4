/* Draws that look for trouble: the sizes, values, options and layouts on which real kernels have
 * gone wrong. They know an op only by its tables. Most draws are small and cheap. */
#ifndef TS_CASES_CONFIG_WILD_H
#define TS_CASES_CONFIG_WILD_H

#include "cases/case.h"
#include "core/random.h"

ts_dtype ts_wild_dtype(ts_random *random);

/* Parameters in f32 or the storage dtype, masks unlike their scores, and quantised inputs in
 * their other formats. The op may not admit the result. */
void ts_wild_operand_dtypes(ts_random *random, ts_problem_spec *spec);

/* Redraws the dims whose bits are in `open`. */
void ts_wild_dims(const ts_op *op, unsigned open, ts_random *random, int64_t *dims);

double ts_wild_option(const ts_option_spec *option, ts_random *random);
bool ts_wild_leaves_out(const ts_operand *operand, ts_random *random);

/* What a case's inputs have in common. Were every operand extreme in every case, most results would
 * overflow, and say nothing. */
typedef struct ts_wildness {
    double extreme; /* an operand's chance of a scale from anywhere in its dtype's range */
    double special; /* its chance of an infinity or a NaN */
} ts_wildness;

ts_wildness ts_wild_start(ts_random *random);

/* Sets one input's fill, and for a mask its axes. The case's dtypes are already drawn. */
void ts_wild_input(const ts_wildness *wildness, int input, ts_random *random, ts_case *recipe);

void ts_wild_layouts(ts_random *random, ts_case *recipe);

typedef struct ts_weighted {
    int weight;
    int value;
} ts_weighted;

/* One of a table's rows, each of which begins with its int weight. */
const void *ts_pick_weighted(ts_random *random, const void *rows, size_t row_size, int count);

#define TS_PICK(random, array) ((array)[ts_random_between(random, 0, TS_COUNT(array) - 1)])
#define TS_PICK_WEIGHTED(random, type, table) \
    ((const type *)ts_pick_weighted(random, table, sizeof(type), TS_COUNT(table)))

#endif
