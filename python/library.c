/* `tolsweep judge`, for tensors that are in memory. */
#include "python/library.h"

#include "core/json.h"

static const ts_flag judge_flags[TS_MAX_FLAGS] = {TS_JUDGE_FLAGS};

ts_session *ts_python_open(void) {
    ts_arena lasting = {0};
    ts_session *session = TS_ZEROS(&lasting, ts_session, 1);
    session->lasting = lasting;
    return session;
}

bool ts_python_read_config(ts_session *session, const char *path) {
    bool read = ts_config_load_ops(path, &session->lasting, &session->config, &session->error);
    session->pool.settings.folder = session->config.folder;
    return read;
}

static bool name_tensor(const ts_op *op, const ts_given_tensor *given, const char **name,
                        ts_error *error) {
    if (!given->name) {
        int count = ts_op_output_count(op);
        *name = given->position < count ? op->outputs[given->position].name : NULL;
        return *name ||
               ts_fail(error, TS_BAD_INPUT, "too many outputs: %s has %d", op->name, count);
    }
    bool is_input = given->position < 0;
    ts_names known = is_input ? TS_ALL_NAMES(op->inputs) : TS_ALL_NAMES(op->outputs);
    *name = given->name;
    return ts_name_find(known, *name) >= 0 ||
           ts_fail_unknown(error, is_input ? "input" : "output", *name, known);
}

/* Aliases are not taken: ml_dtypes' float8_e4m3, for one, is not the format of that name here. */
bool ts_given_tensor_read(const ts_given_tensor *given, ts_tensor *tensor, ts_error *error) {
    if (given->rank > TS_MAX_RANK) {
        return ts_fail(error, TS_BAD_INPUT, "%s has more than %d axes", tensor->name, TS_MAX_RANK);
    }
    for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
        if (strcmp(ts_formats[dtype].torch_name, given->dtype) == 0) {
            *tensor = (ts_tensor){tensor->name, given->data, 1, (ts_dtype)dtype, (int)given->rank};
            memcpy(tensor->shape, given->shape, (size_t)given->rank * sizeof(int64_t));
            ts_tensor_set_dense_strides(tensor);
            return true;
        }
    }
    return ts_fail(error, TS_BAD_INPUT, "%s is %s, a dtype that tolsweep does not have",
                   tensor->name, given->dtype);
}

static bool gather(const ts_given_case *given, const ts_op *op, ts_arena *arena,
                   ts_safetensors *file, ts_error *error) {
    *file = (ts_safetensors){.tensor_count = (int)given->tensor_count,
                             .tensors = TS_ZEROS(arena, ts_tensor, given->tensor_count),
                             .metadata = TS_TAKE(arena, ts_metadatum, given->tensor_count)};
    for (int i = 0; i < file->tensor_count; i++) {
        const ts_given_tensor *from = &given->tensors[i];
        ts_tensor *to = &file->tensors[i];
        if (!name_tensor(op, from, &to->name, error) || !ts_given_tensor_read(from, to, error)) {
            return false;
        }
        if (from->strides) {
            file->metadata[file->metadata_count++] =
                (ts_metadatum){ts_arena_format(arena, "strides.%s", to->name), from->strides};
        }
    }
    return true;
}

bool ts_session_start_judging(ts_session *session, const ts_given_case *given,
                              ts_judging *judging) {
    ts_arena *arena = &session->arena;
    ts_error *error = &session->error;
    ts_arena_clear(arena);
    ts_args *args = TS_TAKE(arena, ts_args, 1);
    *judging = (ts_judging){.command = "judge", .args = args, .arena = arena, .is_file = true};
    return ts_args_parse("judge", judge_flags, (int)given->word_count, given->words, arena, args,
                         error) &&
           ts_judging_read_flags(judging, error);
}

static bool read_case(ts_session *session, const ts_given_case *given, ts_judging *judging) {
    ts_arena *arena = &session->arena;
    ts_error *error = &session->error;
    if (!ts_session_start_judging(session, given, judging)) {
        return false;
    }
    const ts_op *op;
    ts_safetensors tensors;
    judging->overrides.custom = &session->config.ops;
    return ts_op_lookup(&session->config.ops, judging->overrides.op, &op, error) &&
           gather(given, op, arena, &tensors, error) &&
           ts_case_file_interpret(&tensors, &judging->overrides, arena, &judging->file, error);
}

static bool judge_outputs(ts_judging *judging, ts_error *error) {
    ts_kernel_set kernel_set;
    bool has_output = false;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        has_output |= judging->file.outputs[i].present;
    }
    return (has_output || ts_fail(error, TS_BAD_INPUT, "there is no output to judge")) &&
           ts_judging_kernel_set(judging, &kernel_set, error) &&
           ts_diagnose_file(&judging->pool, &kernel_set, &judging->overrides, &judging->file,
                            judging->arena, &judging->diagnosis, error) &&
           ts_judging_explain(judging, error);
}

const char *ts_python_judge(ts_session *session, const ts_given_case *given) {
    ts_judging judging;
    if (!read_case(session, given, &judging)) {
        return NULL;
    }
    judging.pool = session->pool;
    bool judged = judge_outputs(&judging, &session->error);
    session->pool = judging.pool;
    return judged ? ts_json_finish(ts_judging_json(&judging), &session->arena) : NULL;
}

bool ts_python_save(ts_session *session, const ts_given_case *given, const char *path) {
    ts_judging judging;
    return ts_case_file_check_path(path, &session->error) && read_case(session, given, &judging) &&
           ts_case_file_write(path, &judging.file.instance, judging.file.outputs, NULL,
                              &session->error);
}

const char *ts_python_error(const ts_session *session) {
    return session->error.message;
}

void ts_python_close(ts_session *session) {
    ts_arena lasting = session->lasting;
    ts_pool_close(&session->pool);
    ts_arena_free(&session->arena);
    ts_arena_free(&lasting);
}

#ifdef __SANITIZE_ADDRESS__
/* The interpreter is not built with the sanitiser, so here its runtime loads late. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0:detect_leaks=0";
}
#endif
