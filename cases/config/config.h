/* A config: suites, each a space of cases for one op and the kernels to run on them. Everything in
 * it lives in the arena that it was read into. docs/config.md describes the file. */
#ifndef TS_CASES_CONFIG_CONFIG_H
#define TS_CASES_CONFIG_CONFIG_H

#include "analysis/store/manifest.h"
#include "cases/case.h"
#include "cases/config/kernel_set.h"

enum {
    TS_MAX_SUITES = 4096
};

#define TS_MAX_CASES INT64_C(1000000000000)

typedef struct ts_range {
    double low, high; /* inclusive, and equal for a fixed value */
} ts_range;

/* A case takes one item at random, and then a point of it. No items means unstated. */
typedef struct ts_values {
    int count;
    ts_range *items;
} ts_values;

typedef struct ts_shape_space {
    ts_values dims[TS_MAX_DIMS]; /* a low of TS_ABSENT leaves an optional dim out */
    int copies[TS_MAX_DIMS];     /* the dim whose length this one takes, or -1 */
} ts_shape_space;

typedef enum ts_source {
    TS_FROM_FILL,
    TS_FROM_WILD, /* the fill itself is drawn for each case */
    TS_FROM_NONE  /* the operand is left out */
} ts_source;

typedef struct ts_input_choice {
    ts_source source;
    ts_fill fill;
} ts_input_choice;

typedef struct ts_input_space {
    int count; /* 0 when unstated */
    ts_input_choice *items;
} ts_input_space;

typedef enum ts_layout_mode {
    TS_LAYOUT_CONTIGUOUS,
    TS_LAYOUT_CHANNELS_LAST,
    TS_LAYOUT_ANY,
    TS_LAYOUT_MODE_COUNT
} ts_layout_mode;

extern const char *const ts_layout_modes[TS_LAYOUT_MODE_COUNT];

typedef struct ts_captured_call {
    const char *name; /* its file, from the config's folder */
    ts_case recipe;
} ts_captured_call;

typedef struct ts_suite {
    const char *name;
    ts_kernel_set kernel_set;
    int64_t cases;
    int64_t max_case_bytes;
    int64_t sample; /* what a larger case is judged on; 0 to draw it again */
    /* `unstated: wild`, which is how fuzz reads every suite: dtypes, sizes, options, optional
     * operands, values and layouts are all drawn widely unless the suite states them. */
    bool explores;

    ts_values dtypes;
    ts_values operand_dtypes[TS_MAX_OPERANDS];
    int shape_count;
    ts_shape_space *shapes;
    ts_values options[TS_MAX_OPTIONS];
    ts_input_space all_inputs; /* for each input that is not derived and has no entry of its own */
    ts_input_space inputs[TS_MAX_INPUTS];
    ts_values layouts; /* of ts_layout_mode */
    ts_precision precision;
    unsigned mutated;  /* a bit for each input that the kernels may overwrite */
    ts_words settings; /* of `params`, each as likely as the others */

    /* All distinct. Each states whatever the suite does not. */
    int capture_count;
    ts_captured_call *captures;
    const char *captures_about; /* what they were drawn from, or NULL */
} ts_suite;

typedef struct ts_config {
    uint64_t seed;
    const char *folder; /* absolute: where relative paths in kernels' names start */
    ts_custom_ops ops;
    int suite_count;
    ts_suite *suites;
} ts_config;

/* A suite of captures has at most one case for each. */
void ts_suite_set_cases(ts_suite *suite, int64_t cases);

bool ts_config_load(const char *path, ts_arena *arena, ts_config *config, ts_error *error);

/* The same for a reader that wants only the custom ops, so that `suites` may be missing. */
bool ts_config_load_ops(const char *path, ts_arena *arena, ts_config *config, ts_error *error);

/* `name` stands for the text in errors. The folder is the working one, unless the text says. */
bool ts_config_parse(const char *name, const char *text, size_t size, ts_arena *arena,
                     ts_config *config, ts_error *error);

/* JSON that ts_config_parse reads back as the same config. Configs that mean the same give the same
 * text, however they were typed. */
const char *ts_config_text(const ts_config *config, ts_arena *arena);

/* Names the first thing in which a config differs from an earlier one, or gives NULL. The folder,
 * and a number of cases that has grown, are no difference. */
const char *ts_config_difference(const ts_config *earlier, const ts_config *now, ts_arena *arena);

/* A manifest for a run of the config, with no origins yet. */
ts_manifest ts_config_manifest(const ts_config *config, ts_device device, ts_arena *arena);

#endif
