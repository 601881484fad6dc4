#include "runner/diagnose/readings.h"

#include <math.h>

/* A relative L2 error that is several times that of rounding to the narrowest dtype. */
static const double FAR = 0.25;

enum {
    MOST_NAMED = 8
};

typedef struct search {
    ts_pool *pool;
    ts_kernel_set kernel_set; /* with no rules, and no kernel to compare with */
    const ts_result *gravest; /* under the first reading */
    ts_arena *arena;
} search;

/* A file, and what it was read with. */
typedef struct version {
    ts_file_overrides overrides;
    ts_case_file file;
} version;

static bool read_again(const search *s, const version *from, const ts_alternative *reading,
                       version *to) {
    int count = from->overrides.setting_count;
    ts_metadatum *settings = TS_TAKE(s->arena, ts_metadatum, count + 1);
    for (int i = 0; i < count; i++) {
        settings[i] = from->overrides.settings[i];
    }
    settings[count] = (ts_metadatum){reading->key, reading->value};
    to->overrides = from->overrides;
    to->overrides.settings = settings;
    to->overrides.setting_count++;
    ts_error does_not_fit;
    return ts_case_file_interpret(&from->file.source, &to->overrides, s->arena, &to->file,
                                  &does_not_fit);
}

/* Bounds for many wrong elements cost far more than a reference, so that is looked at first. */
static bool is_hopeless(const search *s, const ts_case_file *file) {
    const ts_problem *problem = &file->instance.problem;
    const ts_tensor *output = &file->outputs[s->gravest->output];
    if (!problem->op->reference || !output->present) {
        return false;
    }
    ts_mark mark = ts_arena_mark(s->arena);
    ts_reference reference;
    ts_problem_solve(problem, &reference, s->arena);
    const double *expected = reference.values[s->gravest->output];
    double errors = 0;
    double sizes = 0;
    for (int64_t i = 0, count = ts_tensor_count(output); i < count; i++) {
        double error = ts_load(output->dtype, output->data, i) - expected[i];
        errors += isfinite(error) ? error * error : 0;
        sizes += isfinite(error) ? expected[i] * expected[i] : 0;
    }
    ts_arena_rewind(s->arena, mark);
    return sqrt(errors) > fmax(FAR, s->gravest->metrics.rel_l2 / 2) * sqrt(sizes);
}

/* The largest score, or infinity unless the outputs are right. */
static double score_of(const search *s, const ts_case_file *file,
                       bool may_be_undeclared_precision) {
    ts_diagnosis diagnosis;
    ts_error unused;
    if (is_hopeless(s, file) ||
        !ts_diagnose_outputs(s->pool, &s->kernel_set, &file->instance, file->outputs, s->arena,
                             &diagnosis, &unused)) {
        return INFINITY;
    }
    if (diagnosis.outcome->verdict == TS_OK && diagnosis.gravest >= 0) {
        return diagnosis.outcome->results[diagnosis.gravest].score;
    }
    return may_be_undeclared_precision && diagnosis.undeclared_count > 0 ? 0 : INFINITY;
}

/* Of the readings that go against a default, the one under which the outputs are most right. */
static const ts_alternative *best_reading(const search *s, const version *base) {
    const ts_alternative *best = NULL;
    double least = INFINITY;
    for (int i = 0; i < base->file.alternative_count; i++) {
        const ts_alternative *reading = &base->file.alternatives[i];
        ts_mark mark = ts_arena_mark(s->arena);
        version *other = TS_TAKE(s->arena, version, 1);
        if (!reading->assumed && read_again(s, base, reading, other)) {
            double score = score_of(s, &other->file, false);
            best = score < least ? reading : best;
            least = score < least ? score : least;
        }
        ts_arena_rewind(s->arena, mark);
    }
    return best;
}

static void add_note(ts_case_file *file, const char *note, ts_arena *arena) {
    const char **notes = TS_TAKE(arena, const char *, file->note_count + 1);
    for (int i = 0; i < file->note_count; i++) {
        notes[i] = file->notes[i];
    }
    notes[file->note_count++] = note;
    file->notes = notes;
}

/* The outputs are not simply believed: a caller who mixes up two layouts gets the same ones. */
static bool check_open_reading(const search *s, const version *base, const ts_alternative *open,
                               ts_error *error) {
    version *other = TS_TAKE(s->arena, version, 1);
    if (!read_again(s, base, open, other)) {
        return true;
    }
    bool is_right = score_of(s, &other->file, true) < INFINITY;
    const ts_alternative *more = is_right ? NULL : best_reading(s, other);
    if (!is_right && !more) {
        return true;
    }
    const char *cause = more ? ts_arena_format(s->arena, ", with %s", more->cause) : "";
    const char *flag =
        more ? ts_arena_format(s->arena, " --option %s=%s", more->key, more->value) : "";
    return ts_fail(error, TS_BAD_INPUT,
                   "%s is not stated, and the outputs are right only for %s%s. If that is meant, "
                   "add --option %s=%s%s. If not, add --option %s=%s to see the error",
                   open->key, open->cause, cause, open->key, open->value, flag, open->key,
                   open->assumed);
}

static bool fail_unexplained(const ts_case_file *file, const ts_diagnosis *diagnosis,
                             ts_arena *arena, ts_error *error) {
    ts_buffer names = {0};
    bool can_list = file->unexplained_count <= MOST_NAMED;
    for (int i = 0; i < file->unexplained_count && i < MOST_NAMED; i++) {
        const char *name = file->unexplained[i];
        ts_buffer_print(&names, "%s%.100s", i > 0 ? "," : "", name);
        can_list = can_list && *name && strlen(name) <= 100 && !strpbrk(name, ", '\"()[]");
    }
    const char *list = ts_buffer_finish(&names, arena);
    const char *undeclared = diagnosis->undeclared_count > 0
                                 ? ts_arena_format(arena, " (%s would explain it)",
                                                   diagnosis->undeclared_precisions[0].cause)
                                 : "";
    return ts_fail(
        error, TS_BAD_INPUT,
        "the outputs do not match%s, but there is no verdict while tolsweep cannot tell "
        "what these mean: %s%s. Give an option with --option NAME=VALUE, and an operand "
        "with --map NAME=TENSOR. If they do not bear on the answer, add --option %s",
        undeclared, list, file->unexplained_count > MOST_NAMED ? " and more" : "",
        ts_shell_word(arena, ts_arena_format(arena, "ignore=%s", can_list ? list : "*")));
}

static bool try_readings(const search *s, const ts_file_overrides *overrides, ts_case_file *file,
                         ts_diagnosis *diagnosis, ts_error *error) {
    version *base = TS_TAKE(s->arena, version, 1);
    *base = (version){*overrides, *file};
    const ts_alternative *best = best_reading(s, base);
    if (best && diagnosis->undeclared_count < TS_MAX_UNDECLARED) {
        diagnosis->undeclared_precisions[diagnosis->undeclared_count++] = (ts_undeclared_precision){
            best->cause, ts_arena_format(s->arena, "%s=%s", best->key, best->value)};
    }
    for (int i = 0; diagnosis->undeclared_count == 0 && i < file->alternative_count; i++) {
        const ts_alternative *open = &file->alternatives[i];
        if (!open->assumed || diagnosis->outcome->verdict != TS_BUG) {
            continue;
        }
        if (!check_open_reading(s, base, open, error)) {
            return false;
        }
        add_note(file,
                 ts_arena_format(s->arena,
                                 "%s was taken as %s. The outputs are also wrong for %s, which "
                                 "--option %s=%s shows",
                                 open->key, open->assumed, open->cause, open->key, open->value),
                 s->arena);
    }
    return true;
}

bool ts_diagnose_file(ts_pool *pool, const ts_kernel_set *kernel_set,
                      const ts_file_overrides *overrides, ts_case_file *file, ts_arena *arena,
                      ts_diagnosis *diagnosis, ts_error *error) {
    if (!ts_diagnose_outputs(pool, kernel_set, &file->instance, file->outputs, arena, diagnosis,
                             error)) {
        return false;
    }
    ts_verdict verdict = diagnosis->outcome->verdict;
    if ((verdict != TS_BUG && verdict != TS_SUSPECT) || diagnosis->gravest < 0) {
        return true;
    }
    search s = {pool, ts_kernel_set_start(kernel_set->op),
                &diagnosis->outcome->results[diagnosis->gravest], arena};
    s.kernel_set.timeout = kernel_set->timeout;
    return try_readings(&s, overrides, file, diagnosis, error) &&
           (verdict != TS_BUG || file->unexplained_count == 0 ||
            fail_unexplained(file, diagnosis, arena, error));
}
