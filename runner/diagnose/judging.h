/* One case to judge, as `judge`, `replay` and the Python package ask for it: their common flags,
 * and the diagnosis that answers them. */
#ifndef TS_RUNNER_DIAGNOSE_JUDGING_H
#define TS_RUNNER_DIAGNOSE_JUDGING_H

#include "cases/file/case_file.h"
#include "core/args.h"
#include "runner/diagnose/match_kernel.h"
#include "runner/diagnose/readings.h"

/* clang-format off */
#define TS_JUDGE_FLAGS \
    {"against", "KERNEL", "what rules compare with: reference (default), rounded, or a kernel"}, \
    {"rule", "RULE", "one that must pass: torch, or allclose,atol=1e-3,rtol=1e-2 (repeatable)"}, \
    {"explain", NULL, "look for the rounding choice or the defect that reproduces the output"}, \
    {"precision", "KEY=VALUE", "an allowed rounding, such as tf32=true; or fused or eager"}, \
    {"param", "NAME=VALUE", "a tuning parameter for the kernel, such as BLOCK_M=64 (repeatable)"}, \
    TS_STRICT_FLAG, \
    {"op", "NAME", "the op of a case file"}, \
    {"option", "KEY=VALUE", "an option, or other metadata, of a case file (repeatable)"}, \
    {"map", "OPERAND=TENSOR", "the file's name for an operand, or none (repeatable)"}, \
    TS_CONFIG_FLAG, \
    TS_DEVICE_FLAG, \
    {"timeout", "TIME", "the limit on each kernel call (default: 300s)"}
/* clang-format on */

typedef struct ts_judging {
    const char *command;
    const ts_args *args;
    ts_arena *arena;

    /* From ts_judging_start. */
    ts_file_overrides overrides;
    ts_pool pool;

    /* From the command. For a case's text, `file` has only its instance. */
    ts_case_file file;
    bool is_file;
    const char *kernel; /* NULL for outputs from a file */
    ts_diagnosis diagnosis;

    /* From ts_judging_conclude. */
    bool rules_were_stated;
    const char *kernel_description; /* of a built-in kernel, or NULL */
    const char *against_description;
    bool is_explained;
    ts_explanation explanation;
    ts_similarity of_file; /* between a kernel's outputs and those that its case file holds */
} ts_judging;

/* Reads the flags that do not depend on the op, except for --config. */
bool ts_judging_read_flags(ts_judging *judging, ts_error *error);

/* The kernel set that the flags ask for, with no kernels, once the instance is known. */
bool ts_judging_kernel_set(ts_judging *judging, ts_kernel_set *kernel_set, ts_error *error);

/* Explains the diagnosis, if that is wanted. */
bool ts_judging_explain(ts_judging *judging, ts_error *error);

/* An output in the shape that its user knows, for naming a place in it. */
const ts_tensor *ts_judging_shape(const ts_judging *judging, int output);

/* The index in that shape of the element that has this index in the op's. */
int64_t ts_judging_index(const ts_judging *judging, int output, int64_t index);

/* A rule's text, with the usual values for this output filled in. */
const char *ts_judging_rule_text(const ts_judging *judging, const ts_result *result, int rule);

/* The flags that declare an undeclared precision. */
const char *ts_judging_declaring_flags(const ts_judging *judging,
                                       const ts_undeclared_precision *undeclared);

json_t *ts_judging_json(const ts_judging *judging); /* judging_json.c */

#endif
