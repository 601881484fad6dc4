#include "runner/pool/param_check.h"

#include "core/kernel_name.h"

static void add_names(ts_names names, ts_buffer *list) {
    for (int i = 0; ts_name_at(names, i); i++) {
        *TS_PUSH(list, const char *) = ts_name_at(names, i);
    }
}

/* All that a call can pass by keyword. */
static ts_names names_offered(const ts_op *op, const char *setting, ts_arena *arena) {
    ts_buffer list = {0};
    add_names(TS_ALL_NAMES(op->inputs), &list);
    add_names(TS_ALL_NAMES(op->options), &list);
    for (ts_param_text param; ts_setting_next(&setting, &param);) {
        *TS_PUSH(&list, const char *) = ts_arena_format(arena, "%s", param.name);
    }
    int count = (int)TS_LENGTH(&list, const char *);
    const char **names = ts_buffer_finish(&list, arena);
    return TS_NAMES(names, count);
}

static const char *hint_for(const char *name, ts_names known, ts_arena *arena) {
    const char *nearest = ts_name_nearest(known, name);
    if (nearest) {
        return ts_arena_format(arena, "; did you mean \"%s\"?", nearest);
    }
    ts_buffer text = {0};
    for (int i = 0; i < known.count; i++) {
        ts_buffer_print(&text, "%s%s", i > 0 ? ", " : "; expected one of: ", ts_name_at(known, i));
    }
    ts_buffer_print(&text, ".");
    return ts_buffer_finish(&text, arena);
}

static bool gets_what_it_needs(const ts_open_kernel *kernel, const char *setting, ts_arena *arena,
                               ts_error *error) {
    ts_names needed = ts_names_split(kernel->facts.needed_params, arena);
    ts_names offered = names_offered(kernel->op, setting, arena);
    for (int i = 0; i < needed.count; i++) {
        const char *name = ts_name_at(needed, i);
        if (ts_name_find(offered, name) < 0) {
            return ts_fail(error, TS_BAD_INPUT,
                           "its parameter \"%s\" is no operand or option of %s%s If it tunes the "
                           "kernel, give it a default, or values under `params`",
                           name, kernel->op->name, hint_for(name, offered, arena));
        }
    }
    return true;
}

static bool takes_what_it_gets(const ts_open_kernel *kernel, const char *setting, ts_arena *arena,
                               ts_error *error) {
    const char *source, *function;
    ts_names taken = ts_names_split(kernel->facts.taken_params, arena);
    if (!ts_kernel_split(kernel->name, arena, &source, &function) ||
        ts_name_find(taken, "*") >= 0) {
        return true;
    }
    for (ts_param_text param; ts_setting_next(&setting, &param);) {
        if (ts_name_find(taken, param.name) < 0) {
            const char *fix =
                ts_kernel_is_python(kernel->name)
                    ? "Add it to the function's signature"
                    : ts_arena_format(arena, "Name it in TS_PARAMS(%s, \"...\")", function);
            return ts_fail(error, TS_BAD_INPUT, "it takes no parameter \"%s\"%s %s", param.name,
                           hint_for(param.name, taken, arena), fix);
        }
    }
    return true;
}

bool ts_kernel_check_params(const ts_open_kernel *kernel, const char *setting, bool takes_all,
                            ts_error *error) {
    if (!kernel->facts.needed_params[0] && !setting) {
        return true;
    }
    ts_arena arena = {0};
    setting = setting ? setting : "";
    bool fine = (!takes_all || takes_what_it_gets(kernel, setting, &arena, error)) &&
                gets_what_it_needs(kernel, setting, &arena, error);
    ts_arena_free(&arena);
    return fine || ts_fail_in(error, "kernel \"%s\"", kernel->name);
}
