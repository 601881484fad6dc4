/* Reading a case file: the steps from its tensors and keys to an instance of an op. */
#include "cases/file/open.h"
#include "cases/file/reader.h"
#include "cases/mutated.h"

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
        if (twin >= 0 && reader->spec.output_dtypes[twin] == TS_DEFAULT_DTYPE) {
            reader->spec.output_dtypes[twin] = (int)reader->found[i].dtype;
        }
    }
    data = op->inputs[data].scale || op->inputs[data].is_integer ? TS_MAX_INPUTS : data;
    if (!reader->stated_dtype && reader->found[data].present &&
        ts_dtype_is_storage(reader->found[data].dtype)) {
        reader->spec.dtype = reader->found[data].dtype;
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
        reader->spec.options[saved] = recomputed;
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
        file->saved[output] = reader->saved[operand];
    }
    ts_placement *placement = output < 0 ? &instance->inputs[operand] : &instance->outputs[output];
    if (!ts_file_placement(reader, operand, wanted, placement, error)) {
        return false;
    }
    if (output < 0 && (reader->mutated >> operand & 1)) {
        ts_place_for_writing(wanted, placement);
    }
    return true;
}

/* An input that only a default leaves out, as training does the running statistics, is a sign that
 * the option was forgotten. */
static bool check_left_out(const ts_file_reader *reader, const ts_problem_spec *spec, int input,
                           ts_error *error) {
    for (int i = 0; i < ts_op_option_count(reader->op); i++) {
        const ts_option_spec *option = &reader->op->options[i];
        bool is_open = option->kind == TS_CHOICE && !(reader->stated_options >> i & 1);
        for (int choice = 0; is_open && choice < TS_MAX_CHOICES && option->choices[choice];
             choice++) {
            ts_problem_spec other = *spec;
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

static bool attach_all(ts_file_reader *reader, ts_case_file *file, ts_error *error) {
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        bool is_wanted = ts_problem_operand(&file->instance.problem, i)->present;
        if (is_wanted && !reader->found[i].present && i < TS_MAX_INPUTS) {
            return ts_file_fail_missing(reader, i, error);
        }
        if (is_wanted && !attach(reader, i, file, error)) {
            return false;
        }
        if (!is_wanted && reader->found[i].present) {
            if (i < TS_MAX_INPUTS && !check_left_out(reader, &file->spec, i, error)) {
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

static bool arrange(ts_file_reader *reader, ts_error *error) {
    if (ts_op_is_attention(reader->op)) {
        return ts_file_arrange_attention(reader, error) && ts_file_read_visibility(reader, error);
    }
    if (ts_op_is_plain_product(reader->op)) {
        return ts_file_arrange_product(reader, error);
    }
    return !ts_op_reduces_rows(reader->op) || ts_file_arrange_rows(reader, error);
}

/* The file's tensors have the shapes that `make_inputs` and the reference gave them. */
static bool take_as_made(ts_file_reader *reader, ts_case_file *file, ts_error *error) {
    ts_problem *problem = &file->instance.problem;
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        ts_tensor *operand = ts_problem_operand(problem, i);
        const char *name = ts_operand_at(reader->op, i)->name;
        *operand = reader->found[i];
        operand->name = name;
        if (operand->present && !attach(reader, i, file, error)) {
            return false;
        }
    }
    return problem->inputs[ts_op_input_count(reader->op) - 2].present ||
           ts_fail(error, TS_BAD_INPUT,
                   "it has no tensor \"arguments\". A case of %s must be one that tolsweep saved; "
                   "for your own tensors, use tolsweep.check",
                   reader->op->name);
}

static bool interpret(ts_file_reader *reader, ts_case_file *file, ts_error *error) {
    ts_problem *problem = &file->instance.problem;
    int rows[TS_MAX_OPERANDS];
    if (!ts_file_match_tensors(reader, rows, error)) {
        return false;
    }
    ts_file_collect_keys(reader);
    if (!ts_file_apply_keys(reader, error) || !ts_file_take_tensors(reader, rows, error)) {
        return false;
    }
    settle_dtypes(reader);
    settle_saved(reader);
    bool is_made = reader->op->is_made;
    if (!is_made && (!arrange(reader, error) || !ts_file_infer_dims(reader, error))) {
        return false;
    }
    ts_file_read_defaults(reader);
    ts_problem_shape(problem, &reader->spec);
    ts_file_check_sizes(reader, problem);
    file->spec = reader->spec;
    file->instance.precision = reader->precision;
    file->instance.setting = reader->setting;
    file->instance.mutated = reader->mutated;
    if (is_made) {
        return take_as_made(reader, file, error);
    }
    return ts_problem_spec_check(&reader->spec, error) && attach_all(reader, file, error) &&
           ts_file_skip_tensors(reader, problem, error) && ts_problem_check(problem, error);
}

static const char *op_name(const ts_safetensors *tensors, const ts_file_overrides *overrides) {
    const char *name = overrides->op ? overrides->op : ts_safetensors_metadatum(tensors, "op");
    for (int i = 0; !name && i < tensors->metadata_count; i++) {
        const ts_metadatum *nested = &tensors->metadata[i];
        name = strcmp(ts_last_part(nested->key), "op") == 0 ? nested->value : NULL;
    }
    return name;
}

static void finish(ts_file_reader *reader, ts_case_file *file) {
    file->note_count = (int)TS_LENGTH(&reader->notes, const char *);
    file->notes = ts_buffer_finish(&reader->notes, reader->arena);
    file->unexplained_count = (int)TS_LENGTH(&reader->unexplained, const char *);
    file->unexplained = ts_buffer_finish(&reader->unexplained, reader->arena);
    /* What tolsweep wrote follows tolsweep's conventions. */
    file->alternative_count =
        reader->is_own ? 0 : (int)TS_LENGTH(&reader->alternatives, ts_alternative);
    file->alternatives = ts_buffer_finish(&reader->alternatives, reader->arena);
    ts_buffer_free(&reader->keys);
    ts_buffer_free(&reader->ignored);
}

static bool read_tensors(const ts_safetensors *tensors, const ts_file_overrides *overrides,
                         bool is_own, ts_arena *arena, ts_case_file *file, ts_error *error) {
    *file = (ts_case_file){.source = *tensors};
    ts_file_reader reader = {.arena = arena,
                             .file = tensors,
                             .overrides = overrides,
                             .is_own = is_own,
                             .is_taken = TS_ZEROS(arena, bool, tensors->tensor_count)};
    const char *op = op_name(tensors, overrides);
    if (!op) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected an \"op\" in the metadata; or name it with --op, from those that "
                       "`tolsweep list` shows");
    }
    if (!ts_op_lookup(overrides->custom, op, &reader.op, error)) {
        return false;
    }
    reader.spec = ts_problem_spec_start(reader.op, TS_F32);
    file->sampled_from = ts_safetensors_metadatum(tensors, "sampled_from");
    if (file->sampled_from) {
        ts_file_note(&reader, "this file holds only a sample of its case");
    }
    bool understood = interpret(&reader, file, error);
    finish(&reader, file);
    return understood;
}

bool ts_case_file_interpret(const ts_safetensors *tensors, const ts_file_overrides *overrides,
                            ts_arena *arena, ts_case_file *file, ts_error *error) {
    return read_tensors(tensors, overrides, false, arena, file, error);
}

bool ts_case_file_read(const char *path, const ts_file_overrides *overrides, ts_arena *arena,
                       ts_case_file *file, ts_error *error) {
    ts_buffer contents = {0};
    ts_safetensors tensors;
    if (!ts_tensor_file_read(path, &contents, error)) {
        ts_buffer_free(&contents);
        return false;
    }
    bool is_own = ts_case_file_is_own(path, contents.data, contents.size);
    bool parsed = ts_tensor_file_parse(&contents, arena, &tensors, error);
    ts_buffer_free(&contents);
    return (parsed && read_tensors(&tensors, overrides, is_own, arena, file, error)) ||
           ts_fail_in(error, "%s", path);
}
