/* A case as one line of KEY=VALUE words after its op's name. */
#include "cases/capture_text.h"
#include "cases/mutated.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* One letter an axis: n for its full length, 1 for length 1, and none for a missing one. */
static void print_axes(const ts_problem_spec *spec, int input, ts_buffer *text) {
    const ts_operand *operand = &spec->op->inputs[input];
    ts_buffer_print(text, " axes.%s=", operand->name);
    for (int axis = spec->missing_axes[input]; axis < ts_operand_rank(operand); axis++) {
        ts_buffer_print(text, "%c", spec->unit_axes[input] >> axis & 1 ? '1' : 'n');
    }
}

static void print_input(const ts_case *recipe, int input, bool present, ts_buffer *text) {
    const ts_problem_spec *spec = &recipe->spec;
    const ts_operand *operand = &spec->op->inputs[input];
    const ts_layout *layout = &recipe->layouts[input];
    if (spec->input_dtypes[input] != TS_DEFAULT_DTYPE) {
        ts_buffer_print(text, " dtypes.%s=%s", operand->name,
                        ts_formats[spec->input_dtypes[input]].name);
    }
    if (!present) {
        if (operand->presence == TS_USUAL && (spec->absent >> input & 1)) {
            ts_buffer_print(text, " %s=none", operand->name);
        }
        return;
    }
    if (recipe->fills[input].dist != TS_DERIVED || operand->presence == TS_ON_REQUEST) {
        ts_buffer_print(text, " %s=", operand->name);
        ts_fill_print(&recipe->fills[input], text);
    }
    if (spec->unit_axes[input] || spec->missing_axes[input]) {
        print_axes(spec, input, text);
    }
    if (layout->kind != TS_DENSE || layout->offset > 0) {
        ts_buffer_print(text, " layout.%s=", operand->name);
        ts_layout_print(layout, text);
    }
}

static void print_sizes_and_options(const ts_problem_spec *spec, ts_buffer *text) {
    const ts_op *op = spec->op;
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        if (spec->dims[i] != TS_ABSENT) {
            ts_buffer_print(text, " %s=%" PRId64, op->dims[i].name, spec->dims[i]);
        }
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        const ts_option_spec *option = &op->options[i];
        bool mirrors_dim = ts_name_find(TS_ALL_NAMES(op->dims), option->name) >= 0;
        if (!mirrors_dim && !isnan(spec->options[i]) &&
            !ts_option_is_implied(option, spec->options[i])) {
            ts_buffer_print(text, " %s=%s", option->name,
                            ts_option_show(option, spec->options[i]).text);
        }
    }
}

const char *ts_case_text(const ts_case *recipe, ts_arena *arena) {
    const ts_problem_spec *spec = &recipe->spec;
    const ts_op *op = spec->op;
    ts_problem problem;
    ts_problem_shape(&problem, spec);
    ts_buffer text = {0};
    ts_buffer_print(&text, "%s dtype=%s", op->name, ts_formats[spec->dtype].name);
    print_sizes_and_options(spec, &text);
    for (int i = 0; i < ts_op_input_count(op); i++) {
        print_input(recipe, i, problem.inputs[i].present, &text);
    }
    for (int i = 0; i < ts_op_output_count(op); i++) {
        if (spec->output_dtypes[i] != TS_DEFAULT_DTYPE) {
            ts_buffer_print(&text, " dtypes.%s=%s", op->outputs[i].name,
                            ts_formats[spec->output_dtypes[i]].name);
        }
    }
    if (recipe->channels_last_outputs) {
        ts_buffer_print(&text, " outputs=channels_last");
    }
    for (int i = 0; i < TS_PRECISION_KEY_COUNT; i++) {
        const char *value = ts_precision_get(&recipe->precision, ts_precision_keys[i], arena);
        if (value) {
            ts_buffer_print(&text, " precision.%s=%s", ts_precision_keys[i], value);
        }
    }
    if (recipe->mutated) {
        ts_buffer_print(&text, " mutates=%s", ts_mutated_text(op, recipe->mutated, ",", arena));
    }
    if (recipe->capture.path[0]) {
        ts_buffer_print(&text, " capture=");
        ts_capture_print(&recipe->capture, &text);
    }
    if (recipe->sample > 0) {
        ts_buffer_print(&text, " sample=%" PRId64, recipe->sample);
    }
    ts_param_text param;
    for (const char *at = recipe->setting.text; ts_setting_next(&at, &param);) {
        ts_buffer_print(&text, " params.%s=%s", param.name, param.value);
    }
    ts_buffer_print(&text, " seed=%" PRIu64, recipe->seed);
    return ts_buffer_finish(&text, arena);
}

static bool parse_input(ts_case *recipe, int input, const char *value, ts_error *error) {
    const ts_operand *operand = &recipe->spec.op->inputs[input];
    if (strcmp(value, "none") == 0) {
        recipe->spec.absent |= 1U << input;
        return operand->presence != TS_REQUIRED ||
               ts_fail(error, TS_BAD_INPUT, "%s needs this input", recipe->spec.op->name);
    }
    recipe->spec.absent &= ~(1U << input);
    return ts_fill_parse(value, &recipe->fills[input], error) &&
           ts_fill_suits(&recipe->fills[input], operand, error);
}

static bool parse_axes(ts_problem_spec *spec, int input, const char *value, ts_error *error) {
    const ts_operand *operand = &spec->op->inputs[input];
    int given = (int)strnlen(value, TS_MAX_RANK + 1);
    if (operand->role != TS_MASK) {
        return ts_fail(error, TS_BAD_INPUT, "only a mask can broadcast its shape");
    }
    if (given > ts_operand_rank(operand) || (int)strspn(value, "n1") != given) {
        return ts_fail(error, TS_BAD_INPUT, "expected n or 1 for each of up to %d axes",
                       ts_operand_rank(operand));
    }
    spec->missing_axes[input] = ts_operand_rank(operand) - given;
    spec->unit_axes[input] = 0;
    for (int i = 0; i < given; i++) {
        spec->unit_axes[input] |= (unsigned)(value[i] == '1') << (spec->missing_axes[input] + i);
    }
    return true;
}

static bool parse_operand_dtype(ts_problem_spec *spec, const char *name, const char *value,
                                ts_error *error) {
    ts_dtype dtype;
    int operand;
    if (!ts_operand_dtype_parse(spec->op, name, value, &operand, &dtype, error)) {
        return false;
    }
    *ts_problem_spec_dtype_at(spec, operand) = (int)dtype;
    return true;
}

static bool parse_dotted(ts_case *recipe, const char *group, const char *name, const char *value,
                         ts_error *error) {
    enum {
        PRECISION,
        DTYPES,
        LAYOUT,
        AXES,
        PARAMS
    };
    static const char *const groups[] = {"precision", "dtypes", "layout", "axes", "params"};
    int which;
    int input;
    if (!ts_parse_name("prefix", group, TS_ALL_NAMES(groups), &which, error)) {
        return false;
    }
    if (which == PRECISION) {
        return ts_precision_set(&recipe->precision, name, value, error);
    }
    if (which == DTYPES) {
        return parse_operand_dtype(&recipe->spec, name, value, error);
    }
    if (which == PARAMS) {
        return ts_param_name_is_free(recipe->spec.op, name, error) &&
               ts_setting_set(&recipe->setting, name, value, error);
    }
    if (!ts_parse_name("input", name, TS_ALL_NAMES(recipe->spec.op->inputs), &input, error)) {
        return false;
    }
    return which == LAYOUT ? ts_layout_parse(value, &recipe->layouts[input], error)
                           : parse_axes(&recipe->spec, input, value, error);
}

static bool fail_unknown_key(const ts_op *op, const char *key, ts_error *error) {
    const char *keys[6 + TS_MAX_DIMS + TS_MAX_OPTIONS + TS_MAX_INPUTS] = {
        "dtype", "seed", "outputs", "capture", "sample", "mutates"};
    int count = 6;
    const ts_names lists[] = {TS_ALL_NAMES(op->dims), TS_ALL_NAMES(op->options),
                              TS_ALL_NAMES(op->inputs)};
    for (int list = 0; list < TS_COUNT(lists); list++) {
        for (int i = 0; ts_name_at(lists[list], i); i++) {
            keys[count++] = ts_name_at(lists[list], i);
        }
    }
    return ts_fail_unknown(error, "key", key, TS_NAMES(keys, count));
}

static bool parse_plain(ts_case *recipe, const char *key, const char *value, unsigned *dims_given,
                        ts_error *error) {
    static const char *const output_layouts[] = {"dense", "channels_last"};
    ts_problem_spec *spec = &recipe->spec;
    const ts_op *op = spec->op;
    int row;
    if (strcmp(key, "dtype") == 0) {
        return ts_storage_dtype_parse(value, &spec->dtype, error);
    }
    if (strcmp(key, "seed") == 0) {
        return ts_parse_seed(value, &recipe->seed, error);
    }
    if (strcmp(key, "outputs") == 0) {
        bool known = ts_parse_name("layout", value, TS_ALL_NAMES(output_layouts), &row, error);
        recipe->channels_last_outputs = row == 1;
        return known;
    }
    if ((row = ts_name_find(TS_ALL_NAMES(op->dims), key)) >= 0) {
        *dims_given |= 1U << row;
        return ts_parse_integer(value, 0, TS_LONGEST_DIM, &spec->dims[row], error);
    }
    if ((row = ts_name_find(TS_ALL_NAMES(op->options), key)) >= 0) {
        return ts_option_parse(&op->options[row], value, &spec->options[row], error);
    }
    if ((row = ts_name_find(TS_ALL_NAMES(op->inputs), key)) >= 0) {
        return parse_input(recipe, row, value, error);
    }
    if (strcmp(key, "capture") == 0) {
        return ts_capture_parse(value, &recipe->capture, error);
    }
    if (strcmp(key, "sample") == 0) {
        return ts_parse_integer(value, 0, TS_LARGEST_SAMPLE, &recipe->sample, error);
    }
    if (strcmp(key, "mutates") == 0) {
        return ts_mutated_parse(op, value, &recipe->mutated, error);
    }
    return fail_unknown_key(op, key, error);
}

static bool parse_word(ts_case *recipe, const char *word, unsigned *dims_given, ts_arena *arena,
                       ts_error *error) {
    char *key = ts_arena_format(arena, "%s", word);
    char *value = strchr(key, '=');
    if (!value) {
        return ts_fail(error, TS_BAD_INPUT, "\"%.200s\" is not of the form KEY=VALUE", word);
    }
    *value++ = '\0';
    char *name = strchr(key, '.');
    if (name) {
        *name++ = '\0';
    }
    bool parsed = name ? parse_dotted(recipe, key, name, value, error)
                       : parse_plain(recipe, key, value, dims_given, error);
    return parsed || ts_fail_in(error, "at \"%.200s\"", word);
}

/* Spaces inside brackets belong to the word. "" at the end. */
static const char *next_word(const char **at, ts_arena *arena) {
    while (isspace((unsigned char)**at)) {
        ++*at;
    }
    const char *start = *at;
    for (int depth = 0; **at && (depth > 0 || !isspace((unsigned char)**at)); ++*at) {
        depth += (**at == '(') - (**at == ')');
    }
    return ts_arena_copy_text(arena, start, (size_t)(*at - start));
}

static bool parse_words(const char *text, const ts_custom_ops *custom, ts_case *recipe,
                        ts_arena *arena, ts_error *error) {
    const ts_op *op;
    if (!ts_op_lookup(custom, next_word(&text, arena), &op, error)) {
        return false;
    }
    *recipe = ts_case_start(op, TS_F32);
    unsigned dims_given = 0;
    for (const char *word; *(word = next_word(&text, arena));) {
        if (!parse_word(recipe, word, &dims_given, arena, error)) {
            return false;
        }
    }
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        if (!op->dims[i].optional && !(dims_given >> i & 1)) {
            return ts_fail(error, TS_BAD_INPUT, "%s needs its dim %s; add %s=SIZE", op->name,
                           op->dims[i].name, op->dims[i].name);
        }
    }
    double bytes = ts_problem_spec_bytes(&recipe->spec);
    return bytes <= TS_LARGEST_CASE_BYTES ||
           ts_fail(error, TS_BAD_INPUT, "its tensors would take %s", ts_show_bytes(bytes).text);
}

bool ts_case_parse(const char *text, const ts_custom_ops *custom, ts_case *recipe,
                   ts_error *error) {
    ts_arena arena = {0};
    bool parsed = parse_words(text, custom, recipe, &arena, error);
    ts_arena_free(&arena);
    return parsed || ts_fail_in(error, "case text");
}
