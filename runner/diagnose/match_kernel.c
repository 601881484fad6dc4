#include "runner/diagnose/match_kernel.h"

#include "core/hash.h"
#include "core/kernel_name.h"
#include "runner/diagnose/diagnosis.h"

#include <math.h>
#include <stdlib.h>

const char *const ts_fit_names[TS_FIT_COUNT] = {"none", "close", "exact"};

/* The kernel that the others are changes to. */
static const char PLAIN[] = "unfused";

/* Two correct kernels that share no rounding leave about 1.4 unexplained. */
static const double CLOSE = 0.25;
/* What is left below this is the noise of another exp or order of sums, and ranks nothing. */
static const double NOISE = 0.02;
static const double AS_GOOD = 2; /* times the best candidate's distance */

enum {
    LEAST_EVIDENCE = 4, /* elements that are not correctly rounded */
    MOST_CHANGES = 3,
    /* Variants are combined onto the best few candidates of each round; onto the best alone where
     * an input is larger than this, since each try then takes a noticeable time. */
    WIDE_SEARCH = 16,
    SMALL_CASE = 16384
};

typedef struct search {
    ts_pool pool;
    ts_trial trial; /* asks for outputs in the dtypes of those to explain */
    const ts_outcome *outcome;
    const ts_kernel_entry *entries;
    int entry_count;
    ts_buffer found; /* of ts_candidate */
    ts_buffer names; /* of const char *: all that were tried */
    ts_explanation *explanation;
    ts_arena *arena;
    ts_error *error;
} search;

static bool is_decomposition(const char *kernel) {
    return ts_kernel_is_of(kernel, PLAIN);
}

static bool is_defect(const char *kernel) {
    return ts_kernel_is_of(kernel, "planted");
}

static bool has_part(const char *kernel, const char *part, size_t length) {
    for (const char *at = kernel;; at++) {
        size_t own = strcspn(at, "+");
        if (own == length && strncmp(at, part, length) == 0) {
            return true;
        }
        at += own;
        if (!*at) {
            return false;
        }
    }
}

/* Whether `kernel` is `base`, with or without further changes. */
static bool extends(const char *kernel, const char *base) {
    if (is_defect(kernel)) {
        return strcmp(base, PLAIN) == 0 || strcmp(base, kernel) == 0;
    }
    for (const char *at = base;; at++) {
        size_t length = strcspn(at, "+");
        if (!has_part(kernel, at, length)) {
            return false;
        }
        at += length;
        if (!*at) {
            return true;
        }
    }
}

static int changes_of(const char *kernel) {
    int changes = !is_decomposition(kernel);
    for (const char *at = kernel; (at = strchr(at, '+')); at++) {
        changes++;
    }
    return changes;
}

static ts_candidate *candidates_of(const search *s, int *count) {
    *count = (int)TS_LENGTH(&s->found, ts_candidate);
    return TS_ITEMS(&s->found, ts_candidate);
}

static bool changes_nothing(const search *s, const ts_candidate *candidate) {
    int count;
    const ts_candidate *earlier = candidates_of(s, &count);
    for (int i = 0; i < count; i++) {
        if (earlier[i].hash == candidate->hash && extends(candidate->kernel, earlier[i].kernel)) {
            return true;
        }
    }
    return false;
}

static ts_candidate weigh(const search *s, ts_kernel_entry entry, const ts_outcome *theirs) {
    ts_tensor outputs[TS_MAX_OUTPUTS];
    ts_outcome_tensors(theirs, outputs);
    ts_candidate candidate = {.kernel = entry.name,
                              .description = entry.description,
                              .is_defect = is_defect(entry.name),
                              .similarity =
                                  ts_similarity_of(s->outcome, outputs, &s->trial.reference),
                              .changes = changes_of(entry.name),
                              .turn = s->explanation->tried++};
    double distance = candidate.similarity.distance;
    candidate.unexplained = distance > 0 ? distance / s->explanation->of_rounded.distance : 0;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (outputs[i].present && s->outcome->outputs[i].tensor.present) {
            candidate.hash = ts_hash(outputs[i].data, ts_tensor_bytes(&outputs[i]), candidate.hash);
        }
    }
    return candidate;
}

/* A kernel that is refused (variants that exclude each other) or declines the case is skipped. */
static bool try_kernel(search *s, ts_kernel_entry entry) {
    ts_open_kernel *kernel;
    *TS_PUSH(&s->names, const char *) = entry.name;
    if (!ts_pool_open(&s->pool, entry.name, s->trial.instance.problem.op, &kernel, s->error)) {
        return s->error->fault == TS_BAD_INPUT;
    }
    ts_mark mark = ts_arena_mark(s->arena);
    ts_outcome theirs;
    ts_calls calls = {&s->trial, 1, TS_USUAL_TIMEOUT, TS_POISON};
    if (!ts_pool_call(&s->pool, kernel, &calls, &(ts_outcome *){&theirs}, s->arena, s->error)) {
        return false;
    }
    if (theirs.status == TS_OK) {
        ts_candidate candidate = weigh(s, entry, &theirs);
        if (!changes_nothing(s, &candidate)) {
            *TS_PUSH(&s->found, ts_candidate) = candidate;
        }
    }
    ts_arena_rewind(s->arena, mark);
    return true;
}

static bool was_tried(const search *s, const char *kernel) {
    for (int64_t i = 0; i < TS_LENGTH(&s->names, const char *); i++) {
        const char *tried = TS_ITEMS(&s->names, const char *)[i];
        if (extends(kernel, tried) && extends(tried, kernel)) {
            return true;
        }
    }
    return false;
}

/* Tries a variant of the decomposition with each other variant added. */
static bool try_additions(search *s, ts_candidate base) {
    for (int i = 0; i < s->entry_count; i++) {
        ts_kernel_entry more = s->entries[i];
        if (!is_decomposition(more.name) || changes_of(more.name) != 1 ||
            extends(base.kernel, more.name)) {
            continue;
        }
        ts_kernel_entry both = {
            ts_arena_format(s->arena, "%s%s", base.kernel, more.name + strlen(PLAIN)),
            ts_arena_format(s->arena, "%s; and %s", base.description, more.description)};
        if (!was_tried(s, both.name) && !try_kernel(s, both)) {
            return false;
        }
    }
    return true;
}

static int order_of(double a, double b) {
    return (a > b) - (a < b);
}

static int by_rank(const void *first, const void *second) {
    const ts_candidate *a = first;
    const ts_candidate *b = second;
    const int keys[] = {order_of(b->fit, a->fit),
                        a->fit ? 0 : order_of(a->similarity.distance, b->similarity.distance),
                        order_of(a->is_defect, b->is_defect),
                        order_of(a->changes, b->changes),
                        order_of(is_decomposition(b->kernel), is_decomposition(a->kernel)),
                        order_of(a->similarity.distance, b->similarity.distance)};
    for (int i = 0; i < TS_COUNT(keys); i++) {
        if (keys[i] != 0) {
            return keys[i];
        }
    }
    return order_of(a->turn, b->turn);
}

/* Says which candidates fit, and sorts them. Returns the least that any leaves unexplained. */
static double rank(search *s) {
    int count;
    ts_candidate *candidates = candidates_of(s, &count);
    double least = INFINITY;
    bool any_exact = false;
    for (int i = 0; i < count; i++) {
        least = fmin(least, candidates[i].unexplained);
        any_exact |= candidates[i].similarity.differing == 0;
    }
    double limit = any_exact ? -1 : fmin(CLOSE, fmax(AS_GOOD * least, NOISE));
    s->explanation->fit_count = 0;
    for (int i = 0; i < count; i++) {
        ts_candidate *candidate = &candidates[i];
        candidate->fit = candidate->similarity.differing == 0 ? TS_FITS_EXACTLY
                         : candidate->unexplained <= limit    ? TS_FITS_CLOSELY
                                                              : TS_FITS_NOT;
        s->explanation->fit_count += candidate->fit != TS_FITS_NOT;
    }
    if (count > 0) {
        qsort(candidates, (size_t)count, sizeof *candidates, by_rank);
    }
    return least;
}

static bool try_combinations(search *s) {
    bool is_small = ts_instance_elements(&s->trial.instance) <= SMALL_CASE;
    for (int changes = 1; changes < MOST_CHANGES && rank(s) > (is_small ? 0 : NOISE); changes++) {
        int ranked = (int)TS_LENGTH(&s->found, ts_candidate);
        for (int i = 0, width = is_small ? WIDE_SEARCH : 1; i < ranked && width > 0; i++) {
            ts_candidate base = TS_ITEMS(&s->found, ts_candidate)[i];
            if (base.changes != changes || !is_decomposition(base.kernel)) {
                continue;
            }
            width--;
            if (!try_additions(s, base)) {
                return false;
            }
        }
    }
    return true;
}

static bool try_all(search *s, ts_effort effort) {
    if (!ts_pool_list(&s->pool, s->trial.instance.problem.op, s->arena, &s->entries,
                      &s->entry_count, s->error)) {
        return false;
    }
    /* The decomposition goes first, so that a defect with no effect can be seen to have none. */
    for (int pass = 0; pass < (effort == TS_EVERYTHING ? 2 : 1); pass++) {
        for (int i = 0; i < s->entry_count; i++) {
            bool is_due = is_decomposition(s->entries[i].name) == (pass == 0);
            if (is_due && !try_kernel(s, s->entries[i])) {
                return false;
            }
        }
    }
    return effort != TS_EVERYTHING || try_combinations(s);
}

bool ts_explain(const ts_trial *trial, const ts_outcome *outcome, ts_effort effort, ts_arena *arena,
                ts_explanation *explanation, ts_error *error) {
    search s = {.pool.settings.device = TS_CPU,
                .trial = *trial,
                .outcome = outcome,
                .explanation = explanation,
                .arena = arena,
                .error = error};
    s.trial.instance.sample = NULL; /* dozens of candidates can run only on the sample */
    ts_tensor rounded[TS_MAX_OUTPUTS] = {0};
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &outcome->outputs[i].tensor;
        if (output->present) {
            s.trial.instance.problem.outputs[i].dtype = output->dtype;
            rounded[i] = ts_rounded_reference(output, trial->reference.values[i], arena);
        }
    }
    *explanation =
        (ts_explanation){.of_rounded = ts_similarity_of(outcome, rounded, &trial->reference)};
    explanation->is_weak = explanation->of_rounded.differing < LEAST_EVIDENCE;
    bool finished = try_all(&s, effort);
    rank(&s);
    candidates_of(&s, &explanation->count);
    explanation->candidates = ts_buffer_finish(&s.found, arena);
    ts_buffer_free(&s.names);
    ts_pool_close(&s.pool);
    return finished;
}
