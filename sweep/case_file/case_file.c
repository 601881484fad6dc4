/* Reading a case file. A slip in a file must not become a verdict of `bug`, so whatever looks like
 * a misnamed operand or option is refused, and whatever else goes unused is noted. */
#include "sweep/archive/tensor_file.h"
#include "sweep/case_file/reader.h"

static const char *list_names(ts_names names, ts_arena *arena) {
    ts_buffer list = {0};
    for (int i = 0; ts_name_at(names, i); i++) {
        ts_buffer_print(&list, "%s%.60s", i > 0 ? ", " : "", ts_name_at(names, i));
    }
    return list.size > 0 ? ts_buffer_finish(&list, arena) : "none";
}

/* Fills `rows` with each operand's tensor in the file, or -1. */
static bool match_tensors(ts_file_reader *reader, const ts_safetensors *file,
                          const ts_file_overrides *overrides, int *rows, ts_error *error) {
    ts_names tensors = TS_NAMES(file->tensors, file->tensor_count);
    bool mapped[TS_MAX_OPERANDS] = {0};
    for (int i = 0; i < overrides->map_count; i++) {
        const ts_metadatum *map = &overrides->maps[i];
        int operand;
        if (!ts_operand_parse(reader->op, map->key, &operand, error)) {
            return ts_fail_in(error, "--map");
        }
        mapped[operand] = true;
        rows[operand] = ts_name_find(tensors, map->value);
        reader->declined[operand] = rows[operand] < 0;
        if (rows[operand] < 0 && strcmp(map->value, "none") != 0) {
            ts_error_set_unknown(error, "tensor", map->value, tensors);
            return ts_fail_in(error, "--map %s", map->key);
        }
    }
    for (int operand = 0; operand < TS_MAX_OPERANDS; operand++) {
        const char *name = ts_operand_at(reader->op, operand)->name;
        bool is_taken = !name;
        for (int i = 0; name && i < overrides->map_count; i++) {
            is_taken |= strcmp(overrides->maps[i].value, name) == 0;
        }
        if (!mapped[operand]) {
            rows[operand] = is_taken ? -1 : ts_name_find(tensors, name);
        }
    }
    return true;
}

static bool suits(const ts_operand *operand, ts_dtype dtype) {
    if (operand->role == TS_TARGET || operand->is_integer) {
        return !ts_formats[dtype].is_float;
    }
    return ts_operand_is_quantised(operand) ? ts_formats[dtype].is_float
                                            : ts_dtype_is_storage(dtype);
}

static const char *kind_of_values(const ts_operand *operand) {
    return operand->is_integer          ? "an integer dtype"
           : operand->role == TS_TARGET ? "whole numbers in an integer dtype, such as i64"
           : operand->role == TS_MASK   ? "floats to add to the scores: 0 to keep, -inf to hide"
           : ts_operand_is_quantised(operand) ? "a float dtype: values, and not their packed codes"
                                              : "a float dtype";
}

static bool take_tensor(ts_file_reader *reader, int operand, const ts_safetensors *file, int row,
                        ts_error *error) {
    const ts_operand *declared = ts_operand_at(reader->op, operand);
    ts_tensor *tensor = &reader->found[operand];
    int *dtype = ts_outline_dtype_at(&reader->outline, operand);
    *tensor = file->tensors[row];
    if (!tensor->present) {
        return ts_fail(error, TS_BAD_INPUT, "%s", file->unusable[row]);
    }
    if (!suits(declared, tensor->dtype)) {
        return ts_fail(error, TS_BAD_INPUT, "expected %s", kind_of_values(declared));
    }
    *dtype = declared->is_integer ? (int)declared->integer_dtype : *dtype;
    /* One that was widened to be saved goes back to its stated dtype. */
    int64_t misfit =
        *dtype == TS_DEFAULT_DTYPE ? -1 : ts_tensor_recast(tensor, (ts_dtype)*dtype, reader->arena);
    if (misfit >= 0) {
        return ts_fail(error, TS_BAD_INPUT, "expected values of its stated dtype, %s, and found %s",
                       ts_formats[*dtype].name, ts_show_real(ts_tensor_get(tensor, misfit)).text);
    }
    *dtype = (int)tensor->dtype;
    return true;
}

static bool fail_missing(ts_file_reader *reader, const ts_safetensors *file, int input,
                         ts_error *error) {
    const ts_op *op = reader->op;
    const ts_operand *operand = &op->inputs[input];
    return ts_fail(error, TS_BAD_INPUT,
                   "tensor \"%s\" is missing: expected %s %s for %s, and the file has %.900s. If "
                   "it has another name, add --map %s=TENSOR",
                   operand->name, operand->name, ts_operand_axes(op, operand, reader->arena),
                   op->name, list_names(TS_NAMES(file->tensors, file->tensor_count), reader->arena),
                   operand->name);
}

static bool take_tensors(ts_file_reader *reader, const ts_safetensors *file, const int *rows,
                         ts_error *error) {
    const ts_op *op = reader->op;
    reader->outline.absent = 0;
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        const ts_operand *operand = ts_operand_at(op, i);
        if (rows[i] >= 0 && !take_tensor(reader, i, file, rows[i], error)) {
            return ts_fail_in(error, "tensor \"%.100s\"", file->tensors[rows[i]].name);
        }
        if (rows[i] >= 0 || i >= ts_op_input_count(op)) {
            continue;
        }
        if (operand->presence != TS_REQUIRED) {
            reader->outline.absent |= 1U << i;
        } else if (operand->role != TS_RESULT && operand->role != TS_STATISTIC) {
            return fail_missing(reader, file, i, error);
        }
    }
    return true;
}

/* The storage dtype is that of the first input that is data, or else of the first of all. Where
 * that is quantised or an integer, it is the first output's. */
static void settle_dtypes(ts_file_reader *reader) {
    const ts_op *op = reader->op;
    int data = 0;
    for (int i = ts_op_input_count(op) - 1; i >= 0; i--) {
        const ts_operand *input = &op->inputs[i];
        if (!reader->found[i].present) {
            continue;
        }
        data =
            (input->role == TS_DATA || input->role == TS_LOGITS) && !input->is_integer ? i : data;
        int twin = input->dtype_of ? ts_name_find(TS_ALL_NAMES(op->outputs), input->dtype_of) : -1;
        if (twin >= 0 && reader->outline.output_dtypes[twin] == TS_DEFAULT_DTYPE) {
            reader->outline.output_dtypes[twin] = (int)reader->found[i].dtype;
        }
    }
    data = op->inputs[data].scale || op->inputs[data].is_integer ? TS_MAX_INPUTS : data;
    if (!reader->stated_dtype && reader->found[data].present &&
        ts_dtype_is_storage(reader->found[data].dtype)) {
        reader->outline.dtype = reader->found[data].dtype;
    }
}

/* A file with no saved forward results is `recomputed`. */
static void settle_saved(ts_file_reader *reader) {
    const ts_op *op = reader->op;
    int saved = ts_name_find(TS_ALL_NAMES(op->options), "saved");
    if (saved < 0 || (reader->stated_options >> saved & 1)) {
        return;
    }
    bool has_saved = false;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        has_saved |= (ts_op_saved_inputs(op) >> i & 1) && reader->found[i].present;
    }
    int recomputed = ts_name_find(TS_ALL_NAMES(op->options[saved].choices), "recomputed");
    if (!has_saved && recomputed >= 0) {
        reader->outline.options[saved] = recomputed;
    }
}

/* Gives one of the problem's operands the file's data, and its placement. */
static bool attach(ts_file_reader *reader, int operand, ts_case_file *file, ts_error *error) {
    ts_instance *instance = &file->instance;
    ts_tensor *wanted = ts_problem_operand(&instance->problem, operand);
    const ts_tensor *found = &reader->found[operand];
    int output = operand - TS_MAX_INPUTS;
    if (found->present && !ts_file_shape_fits(reader, operand, found, wanted)) {
        ts_arena *arena = reader->arena;
        const ts_operand *row = ts_operand_at(reader->op, operand);
        return ts_fail(error, TS_BAD_INPUT,
                       "tensor \"%s\" has shape %s; expected %s%s, since %s is %s", found->name,
                       ts_show_shape(arena, found->rank, found->shape),
                       row->role == TS_MASK ? "one that broadcasts to " : "",
                       ts_show_shape(arena, wanted->rank, wanted->shape), row->name,
                       wanted->rank > 0 ? ts_operand_axes(reader->op, row, arena) : "one number");
    }
    if (output < 0) {
        wanted->data = found->data;
    } else if (found->present) {
        file->outputs[output] = *wanted;
        file->outputs[output].data = found->data;
        file->unfolded[output] = *found;
    }
    ts_placement *placement = output < 0 ? &instance->inputs[operand] : &instance->outputs[output];
    return ts_file_placement(reader, operand, wanted, placement, error);
}

/* An input that only a default leaves out, as training does the running statistics, is a sign that
 * the option was forgotten. */
static bool check_left_out(const ts_file_reader *reader, const ts_outline *outline, int input,
                           ts_error *error) {
    for (int i = 0; i < ts_op_option_count(reader->op); i++) {
        const ts_option_spec *option = &reader->op->options[i];
        bool is_open = option->kind == TS_CHOICE && !(reader->stated_options >> i & 1);
        for (int choice = 0; is_open && choice < TS_MAX_CHOICES && option->choices[choice];
             choice++) {
            ts_outline other = *outline;
            ts_problem problem;
            other.options[i] = choice;
            ts_problem_shape(&problem, &other);
            if (problem.inputs[input].present) {
                return ts_fail(error, TS_BAD_INPUT,
                               "%s is used only with %s=%s, and %s is not stated; state it, as "
                               "with --option %s=%s",
                               reader->op->inputs[input].name, option->name,
                               option->choices[choice], option->name, option->name,
                               option->choices[choice]);
            }
        }
    }
    return true;
}

static bool attach_all(ts_file_reader *reader, const ts_safetensors *tensors, ts_case_file *file,
                       ts_error *error) {
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        bool is_wanted = ts_problem_operand(&file->instance.problem, i)->present;
        if (is_wanted && !reader->found[i].present && i < TS_MAX_INPUTS) {
            return fail_missing(reader, tensors, i, error);
        }
        if (is_wanted && !attach(reader, i, file, error)) {
            return false;
        }
        if (!is_wanted && reader->found[i].present) {
            if (i < TS_MAX_INPUTS && !check_left_out(reader, &file->outline, i, error)) {
                return false;
            }
            ts_file_note(reader, ts_arena_format(reader->arena,
                                                 "tensor \"%s\" was not used: these options leave "
                                                 "it out",
                                                 reader->found[i].name));
        }
    }
    return true;
}

/* An operand that the file lacks, and that a spare tensor could well be; or -1. Once the user maps
 * names, spare tensors are to be expected, and only a lost input could mislead. */
static int lookalike(const ts_file_reader *reader, ts_problem *problem, const ts_tensor *spare,
                     bool has_maps) {
    int likeliest = -1;
    for (int i = has_maps ? TS_MAX_INPUTS - 1 : TS_MAX_OPERANDS - 1; i >= 0; i--) {
        const ts_operand *operand = ts_operand_at(reader->op, i);
        if (!operand->name || reader->found[i].present || reader->declined[i]) {
            continue;
        }
        if (ts_name_nearest(TS_NAMES(operand, 1), spare->name)) {
            return i;
        }
        bool is_of_its_kind = operand->role != TS_TARGET || !ts_formats[spare->dtype].is_float;
        if (spare->present && is_of_its_kind &&
            ts_file_shape_fits(reader, i, spare, ts_problem_operand(problem, i))) {
            likeliest = i;
        }
    }
    return likeliest;
}

/* What the frameworks' functions take besides an op's own operands. */
static bool is_foreign_operand(const ts_op *op, const char *name) {
    static const char *const names[] = {"weight", "bias", "mask", "attn_mask", "residual"};
    /* A norm's bias does not reach its gradients. */
    bool is_idle = op->inputs[0].role == TS_GRADIENT && strcmp(name, "bias") == 0;
    return !is_idle && ts_name_find(TS_ALL_NAMES(names), name) >= 0;
}

/* Metadata holds only text, so an option is often saved as a tensor of one element. */
static bool check_is_no_option(const ts_file_reader *reader, const ts_tensor *spare,
                               ts_error *error) {
    bool is_number = spare->present && ts_tensor_count(spare) == 1;
    const char *option = is_number ? ts_file_option_meant(reader->op, spare->name) : NULL;
    if (!option ||
        (reader->stated_options >> ts_name_find(TS_ALL_NAMES(reader->op->options), option) & 1)) {
        return true;
    }
    return ts_fail(
        error, TS_BAD_INPUT,
        "tensor \"%.100s\" looks like the option %s, which is not stated; put that in the "
        "metadata, or add --option %s=%s",
        spare->name, option, option, ts_show_real(ts_tensor_get(spare, 0)).text);
}

static bool check_spare(ts_file_reader *reader, const ts_tensor *spare, bool has_maps,
                        ts_problem *problem, ts_error *error) {
    const ts_op *op = reader->op;
    int operand = lookalike(reader, problem, spare, has_maps);
    if (operand >= 0) {
        const char *name = ts_operand_at(op, operand)->name;
        return ts_fail(error, TS_BAD_INPUT,
                       "unknown tensor \"%.100s\"; expected the inputs %s and the outputs %s. "
                       "If it is %s, add --map %s=%.100s; if not, --map %s=none",
                       spare->name, list_names(TS_ALL_NAMES(op->inputs), reader->arena),
                       list_names(TS_ALL_NAMES(op->outputs), reader->arena), name, name,
                       spare->name, name);
    }
    if (!has_maps && is_foreign_operand(op, spare->name)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s has no operand \"%s\", and one would change the answer; expected "
                       "the inputs %s. If the kernel did not use it, drop it from the file",
                       op->name, spare->name, list_names(TS_ALL_NAMES(op->inputs), reader->arena));
    }
    ts_file_note(reader,
                 ts_arena_format(reader->arena, "tensor \"%.60s\" was not used", spare->name));
    return check_is_no_option(reader, spare, error);
}

static bool check_spares(ts_file_reader *reader, const ts_safetensors *file, const int *rows,
                         bool has_maps, ts_problem *problem, ts_error *error) {
    for (int row = 0; row < file->tensor_count; row++) {
        bool is_used = false;
        for (int i = 0; i < TS_MAX_OPERANDS; i++) {
            is_used |= rows[i] == row;
        }
        if (!is_used && !check_spare(reader, &file->tensors[row], has_maps, problem, error)) {
            return false;
        }
    }
    return true;
}

static bool interpret(ts_file_reader *reader, const ts_safetensors *tensors,
                      const ts_file_overrides *overrides, ts_case_file *file, ts_error *error) {
    ts_problem *problem = &file->instance.problem;
    int rows[TS_MAX_OPERANDS];
    if (!ts_file_apply_settings(reader, tensors, overrides, error) ||
        !match_tensors(reader, tensors, overrides, rows, error) ||
        !take_tensors(reader, tensors, rows, error) || !ts_file_infer_dims(reader, error)) {
        return false;
    }
    settle_dtypes(reader);
    settle_saved(reader);
    ts_problem_shape(problem, &reader->outline);
    file->outline = reader->outline;
    file->instance.precision = reader->precision;
    file->instance.setting = reader->setting;
    return ts_outline_check(&reader->outline, error) && attach_all(reader, tensors, file, error) &&
           check_spares(reader, tensors, rows, overrides->map_count > 0, problem, error) &&
           ts_problem_check(problem, error);
}

bool ts_case_file_interpret(const ts_safetensors *tensors, const ts_file_overrides *overrides,
                            ts_arena *arena, ts_case_file *file, ts_error *error) {
    *file = (ts_case_file){0};
    ts_file_reader reader = {.arena = arena};
    const char *op = overrides->op ? overrides->op : ts_safetensors_metadatum(tensors, "op");
    if (!op) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected an \"op\" in the metadata; or name it with --op, from those that "
                       "`tolsweep list` shows");
    }
    if (!ts_op_lookup(overrides->custom, op, &reader.op, error)) {
        return false;
    }
    reader.outline = ts_outline_start(reader.op, TS_F32);
    file->sampled_from = ts_safetensors_metadatum(tensors, "sampled_from");
    if (file->sampled_from) {
        ts_file_note(&reader, "this file holds only a sample of its case");
    }
    bool understood = interpret(&reader, tensors, overrides, file, error);
    file->note_count = (int)TS_LENGTH(&reader.notes, const char *);
    file->notes = ts_buffer_finish(&reader.notes, arena);
    return understood;
}

bool ts_case_file_read(const char *path, const ts_file_overrides *overrides, ts_arena *arena,
                       ts_case_file *file, ts_error *error) {
    ts_safetensors tensors;
    return ts_tensor_file_read(path, overrides, arena, &tensors, error) &&
           (ts_case_file_interpret(&tensors, overrides, arena, file, error) ||
            ts_fail_in(error, "%s", path));
}
