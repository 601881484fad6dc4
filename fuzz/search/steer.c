#include "fuzz/search/steer.h"

#include "cases/config/draw.h"
#include "runner/pool/optional_features.h"

_Static_assert(TS_FEATURE_COUNT <= 64, "a case's features fit one word");

/* Small cases get most of the work. A class may run whenever it is not ahead of its share, so the
 * first long axis comes at once, and is paid for afterwards. */
static const struct {
    double most_work;
    double share;
} classes[TS_SIZE_CLASSES] = {{0x1p11, 1}, {0x1p15, 0.25}, {0x1p1000, 0.2}};

enum {
    DRAWS = 48,        /* tries at one case before a costly one will do, and then a shunned one */
    TRIES_TO_SHUN = 12 /* a feature is shunned once it has so many cases, all declined */
};

/* Shunned cases are still drawn this often, in case the lesson was wrong. */
static const double DOUBT = 1.0 / 128;

/* A known crash or hang is kept away from if it ends this share of the cases that meet its
 * conditions.
 */
static const double DEADLY_SHARE = 0.05;

static uint64_t bit_if(bool holds, int feature) {
    return (uint64_t)holds << feature;
}

static uint64_t input_features(const ts_fuzz_case *fuzz_case, const ts_problem *problem,
                               int input) {
    const ts_case *recipe = &fuzz_case->recipe;
    if (!problem->inputs[input].present) {
        return bit_if(true, TS_LACKS_INPUT + input);
    }
    return bit_if(true, TS_HAS_INPUT + input) |
           bit_if(ts_case_is_strided(recipe, problem, input), TS_HAS_STRIDES) |
           bit_if(recipe->layouts[input].offset > 0, TS_HAS_OFFSET) |
           bit_if(recipe->spec.input_dtypes[input] != TS_DEFAULT_DTYPE, TS_HAS_MIXED_DTYPES) |
           bit_if(ts_fuzz_case_has_nonfinite(fuzz_case, input), TS_HAS_NONFINITE);
}

uint64_t ts_features_of(const ts_fuzz_case *fuzz_case, ts_buckets known) {
    const ts_op *op = fuzz_case->recipe.spec.op;
    ts_problem problem;
    ts_problem_shape(&problem, &fuzz_case->recipe.spec);
    uint64_t features = bit_if(true, TS_HAS_DTYPE + (int)problem.dtype);
    for (int i = 0; i < TS_MAX_INPUTS && op->inputs[i].name; i++) {
        features |= input_features(fuzz_case, &problem, i);
    }
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        features |= bit_if(ts_case_sets_option(&fuzz_case->recipe, i), TS_SETS_OPTION + i);
    }
    unsigned parted = ts_parted_dims(&problem);
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        bool has = op->dims[i].follows ? parted >> i & 1 : problem.dims[i] > 1;
        features |= bit_if(has, TS_HAS_DIM + i);
    }
    for (int i = 0; i < known.count; i++) {
        const ts_bucket *bucket = &known.items[i];
        features |= bit_if(ts_signature_is_fatal(&bucket->signature) &&
                               ts_conditions_are_met(&bucket->needs, fuzz_case, &problem),
                           TS_MAY_BE_FATAL);
    }
    return features;
}

static int class_of(const ts_case *recipe) {
    double work = ts_case_work(recipe);
    int size = 0;
    while (size + 1 < TS_SIZE_CLASSES && work > classes[size].most_work) {
        size++;
    }
    return size;
}

bool ts_steering_affords(const ts_steering *steering, const ts_case *recipe) {
    double total = 0;
    for (int i = 0; i < TS_SIZE_CLASSES; i++) {
        total += steering->work[i];
    }
    int size = class_of(recipe);
    return steering->work[size] <= classes[size].share * total;
}

uint64_t ts_steering_shunned(const ts_steering *steering) {
    uint64_t shunned = 0;
    for (int i = 0; i < TS_FEATURE_COUNT; i++) {
        shunned |= bit_if(steering->answered[i] == 0 && steering->tried[i] >= TRIES_TO_SHUN, i);
    }
    double deaths =
        (double)(steering->tried[TS_MAY_BE_FATAL] - steering->answered[TS_MAY_BE_FATAL]);
    return shunned | bit_if(deaths > DEADLY_SHARE * (double)steering->tried[TS_MAY_BE_FATAL],
                            TS_MAY_BE_FATAL);
}

uint64_t ts_steer(const ts_steering *steering, const ts_suite *suite, ts_buckets known,
                  ts_random *random, ts_fuzz_case *fuzz_case) {
    uint64_t shunned = ts_random_chance(random, DOUBT) ? 0 : ts_steering_shunned(steering);
    fuzz_case->is_cut = false;
    fuzz_case->pin_count = 0;
    for (int draw = 0;; draw++) {
        fuzz_case->recipe = ts_draw_from(suite, random);
        if (!ts_suite_admit(suite, &fuzz_case->recipe) ||
            (draw < DRAWS && !ts_steering_affords(steering, &fuzz_case->recipe))) {
            continue;
        }
        uint64_t features = ts_features_of(fuzz_case, known);
        if (!(features & shunned) || draw >= 2 * DRAWS) {
            return features;
        }
    }
}

void ts_steering_charge(ts_steering *steering, const ts_case *recipe) {
    steering->work[class_of(recipe)] += ts_case_work(recipe);
}

void ts_steering_learn(ts_steering *steering, uint64_t features, ts_verdict verdict) {
    bool died = ts_verdict_is_fatal(verdict);
    for (; features; features &= features - 1) {
        int feature = __builtin_ctzll(features);
        steering->tried[feature]++;
        steering->answered[feature] +=
            feature == TS_MAY_BE_FATAL ? !died : verdict != TS_UNSUPPORTED;
    }
}

void ts_steering_merge(ts_steering *steering, const ts_steering *before, const ts_steering *after) {
    for (int i = 0; i < TS_SIZE_CLASSES; i++) {
        steering->work[i] += after->work[i] - before->work[i];
    }
    for (int i = 0; i < TS_FEATURE_COUNT; i++) {
        steering->tried[i] += after->tried[i] - before->tried[i];
        steering->answered[i] += after->answered[i] - before->answered[i];
    }
}
