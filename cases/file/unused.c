/* What a file holds that the case does not use. Whatever looks like a misnamed operand or option is
 * refused. The rest is noted, and listed as unexplained unless it is known to be harmless. */
#include "cases/file/reader.h"

#include <fnmatch.h>
#include <stdlib.h>

enum {
    MOST_NOTES = 20,
    MOST_NAMES = 40
};

const char *ts_list_names(ts_names names, ts_arena *arena) {
    ts_buffer list = {0};
    for (int i = 0; ts_name_at(names, i) && i <= MOST_NAMES; i++) {
        ts_buffer_print(&list, "%s%.60s", i > 0 ? ", " : "",
                        i < MOST_NAMES ? ts_name_at(names, i) : "...");
    }
    return list.size > 0 ? ts_buffer_finish(&list, arena) : "none";
}

static bool is_ignored(const ts_file_reader *reader, const char *name) {
    for (int64_t i = 0; i < TS_LENGTH(&reader->ignored, const char *); i++) {
        const char *pattern = TS_ITEMS(&reader->ignored, const char *)[i];
        const char *rest = ts_after(name, pattern);
        if ((rest && (*rest == '.' || !*rest)) || fnmatch(pattern, name, 0) == 0) {
            return true;
        }
    }
    return false;
}

static void record(ts_file_reader *reader, const char *kind, const char *name, bool is_harmless) {
    if (reader->unused_count++ < MOST_NOTES) {
        ts_file_note(reader,
                     ts_arena_format(reader->arena, "%s \"%.60s\" was not used", kind, name));
    } else if (reader->unused_count == MOST_NOTES + 1) {
        ts_file_note(reader, "further keys and tensors were not used");
    }
    if (!is_harmless) {
        *TS_PUSH(&reader->unexplained, const char *) = name;
    }
}

/* The option that "casual" is a slip for, or NULL. "steps" is no slip for "eps". */
static const char *misspelt_option(const ts_file_reader *reader, const ts_key *key) {
    const char *meant = ts_name_nearest(TS_ALL_NAMES(reader->op->options), key->name);
    bool is_close = meant && labs((long)strlen(meant) - (long)strlen(key->name)) <= 1;
    return is_close && ts_key_meaning(reader->op, key->name) < 0 &&
                   !reader->stated[ts_key_meaning(reader->op, meant)].name
               ? meant
               : NULL;
}

bool ts_file_skip_key(ts_file_reader *reader, const ts_key *key, ts_error *error) {
    /* These are too usual to deserve a note. So is None, with which Python leaves a thing out. */
    static const char *const silent[] = {"op",   "format",  "kernel",
                                         "case", "comment", "sampled_from"};
    if (ts_value_is_none(key->value) || is_ignored(reader, key->name)) {
        return true;
    }
    if (ts_key_is_harmless(reader, key)) {
        if (key->source == TS_FROM_FLAG || ts_name_find(TS_ALL_NAMES(silent), key->name) < 0) {
            record(reader, "metadata", key->name, true);
        }
        return true;
    }
    const char *advice = ts_key_unsupported(key, reader->arena);
    if (advice && key->source != TS_FROM_NESTED_DICT) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s=%.60s may change the answer, and is no option here; %s", key->name,
                       key->value, advice);
    }
    if (key->source == TS_FROM_FLAG) {
        return ts_fail_unknown(error, "option", key->name, TS_ALL_NAMES(reader->op->options));
    }
    const char *meant = misspelt_option(reader, key);
    if (meant) {
        return ts_fail(error, TS_BAD_INPUT,
                       "unknown option \"%.100s\"; did you mean \"%s\"? Rename it, or add --option "
                       "%s=VALUE",
                       key->name, meant, meant);
    }
    record(reader, "metadata", key->name, false);
    return true;
}

void ts_file_check_sizes(ts_file_reader *reader, const ts_problem *problem) {
    for (int64_t i = 0; i < TS_LENGTH(&reader->keys, ts_key); i++) {
        const ts_key *key = &TS_ITEMS(&reader->keys, ts_key)[i];
        if (!key->is_native && ts_key_meaning(reader->op, key->name) < 0 &&
            !is_ignored(reader, key->name) && ts_key_is_harmless(reader, key) &&
            !ts_key_fits_problem(reader, key, problem)) {
            *TS_PUSH(&reader->unexplained, const char *) = key->name;
        }
    }
}

/* An operand that the file lacks, and that a spare tensor could well be; or -1. Once the user maps
 * names, spare tensors are to be expected, and only a lost input could mislead. So it is with a
 * single number. */
static int lookalike(const ts_file_reader *reader, ts_problem *problem, const ts_tensor *spare) {
    bool only_inputs = reader->overrides->map_count > 0 || spare->rank == 0;
    int likeliest = -1;
    for (int i = only_inputs ? TS_MAX_INPUTS - 1 : TS_MAX_OPERANDS - 1; i >= 0; i--) {
        const ts_operand *operand = ts_operand_at(reader->op, i);
        if (!operand->name || reader->found[i].present || reader->declined[i]) {
            continue;
        }
        if (ts_name_nearest(TS_NAMES(operand, 1), spare->name)) {
            return i;
        }
        bool is_of_its_kind = operand->role != TS_TARGET || !ts_formats[spare->dtype].is_float;
        const ts_tensor *wanted = ts_problem_operand(problem, i);
        if (spare->present && is_of_its_kind && (spare->rank > 0 || wanted->rank == 0) &&
            ts_file_shape_fits(reader, i, spare, wanted)) {
            likeliest = i;
        }
    }
    return likeliest;
}

/* What the frameworks' functions take besides an op's own operands. */
static bool is_foreign_operand(const char *name) {
    static const char *const names[] = {"weight", "bias", "mask", "attn_mask", "residual"};
    return ts_name_find(TS_ALL_NAMES(names), name) >= 0;
}

/* A norm's bias and its result do not reach its gradients. */
static bool is_of_forward_pass(const ts_op *op, const char *name) {
    static const char *const names[] = {"bias", "y"};
    return op->inputs[0].role == TS_GRADIENT && ts_key_meaning(op, "eps") >= 0 &&
           ts_name_find(TS_ALL_NAMES(names), name) >= 0;
}

static bool skip_tensor(ts_file_reader *reader, const ts_tensor *spare, ts_problem *problem,
                        ts_error *error) {
    const ts_op *op = reader->op;
    ts_arena *arena = reader->arena;
    bool is_harmless = ts_is_expected_value(spare->name) || is_of_forward_pass(op, spare->name);
    int operand = is_harmless ? -1 : lookalike(reader, problem, spare);
    if (operand >= 0) {
        const char *name = ts_operand_at(op, operand)->name;
        return ts_fail(error, TS_BAD_INPUT,
                       "unknown tensor \"%.100s\"; expected the inputs %s and the outputs %s. "
                       "If it is %s, add --map %s=%.100s; if not, --map %s=none",
                       spare->name, ts_list_names(TS_ALL_NAMES(op->inputs), arena),
                       ts_list_names(TS_ALL_NAMES(op->outputs), arena), name, name, spare->name,
                       name);
    }
    /* --map NAME=none says that the kernel did without the operand. */
    int namesake = ts_operand_meaning(op, spare->name);
    is_harmless |= namesake >= 0 && reader->declined[namesake];
    if (!is_harmless && reader->overrides->map_count == 0 && is_foreign_operand(spare->name)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s has no operand \"%s\", and one would change the answer; expected "
                       "the inputs %s. If the kernel did not use it, add --option ignore=%s",
                       op->name, spare->name, ts_list_names(TS_ALL_NAMES(op->inputs), arena),
                       spare->name);
    }
    record(reader, "tensor", spare->name, is_harmless);
    return true;
}

bool ts_file_skip_tensors(ts_file_reader *reader, ts_problem *problem, ts_error *error) {
    for (int row = 0; row < reader->file->tensor_count; row++) {
        const ts_tensor *spare = &reader->file->tensors[row];
        if (!reader->is_taken[row] && !is_ignored(reader, spare->name) &&
            !skip_tensor(reader, spare, problem, error)) {
            return false;
        }
    }
    return true;
}
