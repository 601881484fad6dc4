/* One case to judge, as `judge`, `replay` and the Python package ask for it: their common flags, and
 * the diagnosis that answers them. */
#ifndef TS_CLI_HEARING_H
#define TS_CLI_HEARING_H

#include "core/args.h"
#include "sweep/case_file/case_file.h"
#include "sweep/review/explain.h"
#include "sweep/review/readings.h"

/* clang-format off */
#define TS_HEARING_FLAGS \
    {"against", "KERNEL", "what rules compare with: reference (default), rounded, or a kernel"}, \
    {"rule", "RULE", "one that must pass: torch, or allclose,atol=1e-3,rtol=1e-2 (repeatable)"}, \
    {"explain", NULL, "look for the rounding choice or the defect that reproduces the output"}, \
    {"precision", "KEY=VALUE", "a rounding that is allowed, such as tf32=true (repeatable)"}, \
    {"param", "NAME=VALUE", "a tuning parameter for the kernel, such as BLOCK_M=64 (repeatable)"}, \
    TS_STRICT_FLAG, \
    {"op", "NAME", "the op of a case file"}, \
    {"option", "KEY=VALUE", "an option, or other metadata, of a case file (repeatable)"}, \
    {"map", "OPERAND=TENSOR", "the file's name for an operand, or none (repeatable)"}, \
    TS_CONFIG_FLAG, \
    TS_DEVICE_FLAG, \
    {"timeout", "TIME", "the limit on each kernel call (default: 300s)"}
/* clang-format on */

typedef struct ts_hearing {
    const char *command;
    const ts_args *args;
    ts_arena *arena;

    /* From ts_hearing_start. */
    ts_file_overrides overrides;
    ts_pool pool;

    /* From the command. For a case's text, `file` has only its instance. */
    ts_case_file file;
    bool is_file;
    const char *kernel; /* NULL for outputs from a file */
    ts_review review;

    /* From ts_hearing_conclude. */
    bool rules_were_stated;
    const char *kernel_description; /* of a built-in kernel, or NULL */
    const char *against_description;
    bool is_explained;
    ts_explanation explanation;
    ts_likeness of_file; /* between a kernel's outputs and those that its case file holds */
} ts_hearing;

/* Reads the flags that do not depend on the op, except for --config. */
bool ts_hearing_read_flags(ts_hearing *hearing, ts_error *error);

/* The lineup that the flags ask for, with no kernels, once the instance is known. */
bool ts_hearing_lineup(ts_hearing *hearing, ts_lineup *lineup, ts_error *error);

/* Explains the review, if that is wanted. */
bool ts_hearing_study(ts_hearing *hearing, ts_error *error);

/* An output in the shape that its user knows, for naming a place in it. */
const ts_tensor *ts_hearing_shape(const ts_hearing *hearing, int output);

/* The index in that shape of the element that has this index in the op's. */
int64_t ts_hearing_index(const ts_hearing *hearing, int output, int64_t index);

/* A rule's text, with the usual values for this output filled in. */
const char *ts_hearing_rule_text(const ts_hearing *hearing, const ts_result *result, int rule);

/* The flags that declare an excuse. */
const char *ts_hearing_excuse_flags(const ts_hearing *hearing, const ts_excuse *excuse);

json_t *ts_hearing_json(const ts_hearing *hearing);           /* hearing_json.c */

#endif
