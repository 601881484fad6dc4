/* A fuzz case is a case as search and shrinking change it: a recipe, and two things that no recipe
 * can say. Single elements may be pinned, and the inputs may be cut from those of a larger case. It
 * has a fixed size and one pointer, to its op, so it travels between ranks as bytes. */
#ifndef TS_FUZZ_SEARCH_CANDIDATE_H
#define TS_FUZZ_SEARCH_CANDIDATE_H

#include "cases/case.h"

enum {
    TS_MAX_PINS = 48
};

typedef struct ts_pin {
    int input;
    int64_t index; /* in the input before it is cut */
    double value;
} ts_pin;

typedef struct ts_fuzz_case {
    ts_case recipe;
    bool is_cut;
    int64_t whole[TS_MAX_DIMS]; /* the dims of the larger case, */
    int64_t start[TS_MAX_DIMS]; /* and where along each this one begins */
    int pin_count;
    ts_pin pins[TS_MAX_PINS];
} ts_fuzz_case;

/* Whether the recipe says it all, so that it has a text. */
static inline bool ts_fuzz_case_is_plain(const ts_fuzz_case *fuzz_case) {
    return !fuzz_case->is_cut && fuzz_case->pin_count == 0;
}

/* Makes the inputs, in the arena. Saved results are derived after pinning and cutting. */
bool ts_fuzz_case_make(const ts_fuzz_case *fuzz_case, ts_arena *arena, ts_instance *instance,
                       ts_error *error);

/* NULL unless it is plain. */
const char *ts_fuzz_case_text(const ts_fuzz_case *fuzz_case, ts_arena *arena);

/* Pins the element that has this index in the made input. False if no more pins fit. */
bool ts_fuzz_case_pin(ts_fuzz_case *fuzz_case, int input, int64_t index, double value);

/* Gives an input another fill, without its pins. */
void ts_fuzz_case_refill(ts_fuzz_case *fuzz_case, int input, const ts_fill *fill);

/* A copy with another of its suite's settings. */
ts_fuzz_case ts_fuzz_case_under(const ts_fuzz_case *fuzz_case, const char *setting);

/* Makes an input dense. A broadcast one keeps the values that it repeated: pinned if `may_pin` and
 * they fit, and otherwise as a constant of the first. */
void ts_fuzz_case_densify(ts_fuzz_case *fuzz_case, int input, bool may_pin);

/* Gives it other dims. Its values are then those of its recipe again. */
void ts_fuzz_case_resize(ts_fuzz_case *fuzz_case, const int64_t *dims);

/* Keeps `length` entries of a dim, from `first`, with the values that they have. */
void ts_fuzz_case_cut(ts_fuzz_case *fuzz_case, int dim, int64_t first, int64_t length);

/* Of the largest input. */
int64_t ts_fuzz_case_elements(const ts_fuzz_case *fuzz_case);

/* What a case costs, in a unit that is the same on every host: about its multiply-adds. */
double ts_case_work(const ts_case *recipe);

/* Whether an option differs from its default. */
bool ts_case_sets_option(const ts_case *recipe, int option);

/* Whether a present input lies otherwise than dense. `problem` is the recipe's. */
bool ts_case_is_strided(const ts_case *recipe, const ts_problem *problem, int input);

static inline bool ts_layout_permutes(const ts_layout *layout) {
    return layout->kind == TS_PERMUTED || layout->kind == TS_CHANNELS_LAST;
}

/* Whether an input's recipe or pins can put a NaN or an infinity in it. */
bool ts_fuzz_case_has_nonfinite(const ts_fuzz_case *fuzz_case, int input);

bool ts_fill_equal(const ts_fill *a, const ts_fill *b);

#endif
