#include "runner/pool/optional_features.h"

#include "core/kernel_name.h"

unsigned ts_parted_dims(const ts_problem *problem) {
    const ts_op *op = problem->op;
    unsigned parted = 0;
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        if (op->dims[i].follows) {
            int followed = ts_name_find(TS_ALL_NAMES(op->dims), op->dims[i].follows);
            parted |= (unsigned)(problem->dims[i] != problem->dims[followed]) << i;
        }
    }
    return parted;
}

static int list_needed(const ts_problem *problem, const char **names) {
    const ts_op *op = problem->op;
    int count = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (op->inputs[i].is_extra && problem->inputs[i].present) {
            names[count++] = op->inputs[i].name;
        }
    }
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        if (op->options[i].is_extra && problem->options[i] != op->options[i].usual) {
            names[count++] = op->options[i].name;
        }
    }
    for (unsigned dims = ts_parted_dims(problem); dims; dims &= dims - 1) {
        names[count++] = op->dims[__builtin_ctz(dims)].name;
    }
    return count;
}

const char *ts_extra_lacked(const ts_open_kernel *kernel, const ts_problem *problem,
                            ts_arena *arena) {
    const char *needed[TS_MAX_INPUTS + TS_MAX_OPTIONS + TS_MAX_DIMS];
    int count = ts_kernel_is_of(kernel->name, "plugin") ? list_needed(problem, needed) : 0;
    for (int i = 0; i < count; i++) {
        if (ts_name_find(ts_names_split(kernel->facts.taken_extras, arena), needed[i]) < 0) {
            return needed[i];
        }
    }
    return NULL;
}

void ts_note_parted_dims(const ts_open_kernel *kernel, const ts_problem *problem,
                         ts_outcome *outcome, ts_arena *arena) {
    unsigned parted = ts_verdict_is_finding(outcome->verdict, false) ? ts_parted_dims(problem) : 0;
    if (!parted || !ts_kernel_is_python(kernel->name) || !strchr(kernel->name, ':')) {
        return;
    }
    const ts_dim *dim = &problem->op->dims[__builtin_ctz(parted)];
    /* On a line of its own, since a search tells errors apart by their first. */
    outcome->message = ts_arena_format(
        arena,
        "%s%sIn this case %s differs from %s. If the function is not meant for that, have it "
        "return NotImplemented",
        outcome->message ? outcome->message : "", outcome->message ? "\n" : "", dim->name,
        dim->follows);
    for (int i = 0; i < outcome->result_count; i++) {
        if (ts_verdict_is_finding(outcome->results[i].verdict, false)) {
            outcome->results[i].message = outcome->message;
        }
    }
}
