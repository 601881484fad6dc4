#include "analysis/tolerance/groups.h"

#include "core/text.h"

#include <math.h>
#include <string.h>

const char *const ts_facet_names[TS_FACET_COUNT] = {"suite", "kernel", "dtype",      "output",
                                                    "size",  "device", TS_ALL_PARAMS};

unsigned ts_differing_facets(const char *const *names, const char *const *others) {
    unsigned differing = 0;
    for (int facet = 0; facet < TS_FACET_COUNT; facet++) {
        const char *a = names[facet];
        const char *b = others[facet];
        differing |= (unsigned)(a && b ? strcmp(a, b) != 0 : a != b) << facet;
    }
    return differing;
}

/* The first is for the outputs that are not split off. */
enum {
    OUTPUT_SLOTS = 1 + TS_MAX_OUTPUTS
};

static int device_slots(const ts_groups *groups) {
    return groups->split.by_device ? groups->devices.count : 1;
}

static int64_t slot_count(const ts_groups *groups, int suite) {
    return (int64_t)groups->run->manifest->suites[suite].kernels.count * TS_DTYPE_COUNT *
           OUTPUT_SLOTS * groups->bands[suite].count * device_slots(groups) *
           groups->settings[suite].count;
}

/* One answer's part in one group: one output, or all that are not split off. */
typedef struct member {
    const ts_record *record;
    ts_answer answer;
    int output; /* or TS_ALL_OUTPUTS */
    int band;
    ts_group **slot;
} member;

typedef void (*member_step)(void *context, const member *member);

static void take_step(const ts_groups *groups, member at, member_step step, void *context) {
    const ts_record *record = at.record;
    const ts_setting_groups *settings = &groups->settings[record->suite];
    int device = groups->split.by_device ? groups->device_of_origin[record->origin] : 0;
    int64_t slot = (int64_t)at.answer.kernel * TS_DTYPE_COUNT + record->dtype;
    slot = slot * OUTPUT_SLOTS + at.output + 1;
    slot = (slot * groups->bands[record->suite].count + at.band) * device_slots(groups) + device;
    slot = slot * settings->count + settings->of_setting[record->setting];
    at.slot = &groups->slots[record->suite][slot];
    step(context, &at);
}

/* Each output in `apart` is a member, and the others are one together. */
static void split_answer(const ts_groups *groups, member whole, unsigned apart, member_step step,
                         void *context) {
    ts_result rest[TS_MAX_OUTPUTS];
    int count = 0;
    for (int i = 0; i < whole.answer.count; i++) {
        const ts_result *result = &whole.answer.results[i];
        if (apart >> result->output & 1) {
            member alone = {whole.record, {result->kernel, 1, result}, result->output, whole.band};
            take_step(groups, alone, step, context);
        } else {
            /* A copy cannot be filled in later. */
            ts_run_file_fill(groups->run, TS_ALL_PARTS);
            rest[count++] = *result;
        }
    }
    if (count > 0) {
        whole.answer = (ts_answer){whole.answer.kernel, count, rest};
        take_step(groups, whole, step, context);
    }
}

static unsigned integer_outputs_of(ts_answer answer) {
    unsigned integers = 0;
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        integers |= (unsigned)!ts_formats[result->dtype].is_float << result->output;
    }
    return integers;
}

static void for_each_member(const ts_groups *groups, const ts_record *record, member_step step,
                            void *context) {
    const ts_bands *bands = &groups->bands[record->suite];
    member at = {.record = record, .output = TS_ALL_OUTPUTS};
    if (bands->count > 1) {
        ts_case_sizes sizes = ts_sizes_of(&groups->run->manifest->suites[record->suite], record);
        at.band = ts_band_of(bands, &sizes);
    }
    while (ts_next_answer(record, &at.answer)) {
        unsigned apart = groups->split.by_output ? ~0U : integer_outputs_of(at.answer);
        if (apart) {
            split_answer(groups, at, apart, step, context);
        } else {
            take_step(groups, at, step, context);
        }
    }
}

typedef struct finding {
    ts_groups *groups;
    ts_arena *arena;
} finding;

static ts_group *new_group(const finding *with, const member *first) {
    const ts_groups *groups = with->groups;
    const ts_record *record = first->record;
    const ts_suite_info *suite = &groups->run->manifest->suites[record->suite];
    ts_group *group = TS_TAKE(with->arena, ts_group, 1);
    *group = (ts_group){.suite = record->suite,
                        .kernel = first->answer.kernel,
                        .output = first->output,
                        .band = first->band,
                        .dtype = record->dtype,
                        .names = {suite->name, suite->kernels.items[first->answer.kernel],
                                  ts_formats[record->dtype].name},
                        .kept = TS_TAKE(with->arena, ts_kept_case, TS_KEPT_CASES)};
    if (group->output != TS_ALL_OUTPUTS) {
        group->names[TS_FACET_OUTPUT] = suite->outputs.items[group->output];
        group->is_integer = integer_outputs_of(first->answer) != 0;
    }
    group->names[TS_FACET_SIZE] =
        ts_band_name(suite, &groups->bands[record->suite], first->band, with->arena);
    if (groups->split.by_device) {
        group->names[TS_FACET_DEVICE] = groups->run->manifest->origins[record->origin].device;
    }
    const ts_setting_groups *settings = &groups->settings[record->suite];
    group->names[TS_FACET_PARAMS] = settings->names[settings->of_setting[record->setting]];
    return group;
}

/* Size alone decides which cases are, so the others are still independent draws, of the small ones.
 */
static bool is_sampled(ts_answer answer) {
    return answer.results[0].flags & TS_SAMPLED;
}

static void keep_case(const finding *with, const member *at, ts_group *group) {
    const ts_run_file *run = with->groups->run;
    ts_run_file_fill(run, TS_NEED_PARTS | TS_PART_SHAPES);
    ts_output_errors room[TS_MAX_OUTPUTS];
    ts_case_errors errors = ts_case_errors_copy(ts_case_errors_of(at->answer, room), with->arena);
    group->kept[group->kept_count++] = (ts_kept_case){
        at->record->index, ts_sizes_of(&run->manifest->suites[group->suite], at->record), errors};
    for (int i = 0; i < errors.count; i++) {
        group->output_dtypes |= 1U << errors.outputs[i].dtype;
    }
}

static void enrol(void *context, const member *at) {
    const finding *with = context;
    const ts_run_file *run = with->groups->run;
    ts_group *group = *at->slot ? *at->slot : (*at->slot = new_group(with, at));
    bool compared = false;
    bool remarkable = false;
    for (int i = 0; i < at->answer.count; i++) {
        const ts_result *result = &at->answer.results[i];
        compared |= ts_result_is_compared(result);
        group->outputs |= (unsigned)ts_result_is_compared(result) << result->output;
        remarkable |= result->verdict != TS_OK;
        group->flags |= result->flags;
    }
    if (remarkable) {
        ts_run_file_fill(run, TS_EXAMPLE_PARTS);
    }
    ts_verdict_count_add(&group->verdicts, at->record, ts_answer_worst(at->answer), with->arena);
    if (!ts_is_fair_draw(run, at->record)) {
        return;
    }
    if (is_sampled(at->answer)) {
        group->sampled++;
        return;
    }
    *(compared ? &group->cases : &group->uncompared) += 1;
    for (int i = 0; i < at->answer.count; i++) {
        const ts_result *result = &at->answer.results[i];
        group->output_cases[result->output] += ts_result_is_compared(result);
    }
    if (compared && group->kept_count < TS_KEPT_CASES) {
        keep_case(with, at, group);
    }
}

static bool enrol_record(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    for_each_member(((const finding *)context)->groups, record, enrol, context);
    return true;
}

static void widen(ts_interval *range, double value) {
    *range = (ts_interval){fmin(range->low, value), fmax(range->high, value)};
}

static void widen_ranges(void *context, const member *at) {
    ts_case_ranges *ranges = *at->slot ? (*at->slot)->ranges : NULL;
    if (!ranges || is_sampled(at->answer)) {
        return;
    }
    const ts_suite_info *suite = &((ts_groups *)context)->run->manifest->suites[at->record->suite];
    ts_output_errors room[TS_MAX_OUTPUTS];
    bool taken = ts_case_errors_of(at->answer, room).count > 0;
    for (int i = 0; taken && i < suite->dims.count; i++) {
        widen(&ranges->dims[i],
              at->record->dims[i] == TS_ABSENT ? NAN : (double)at->record->dims[i]);
    }
    for (int i = 0; i < suite->options.count; i++) {
        widen(&ranges->drawn_options[i], at->record->options[i]);
        widen(&ranges->options[i], taken ? at->record->options[i] : NAN);
    }
}

static bool range_record(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    if (ts_is_fair_draw(((ts_groups *)context)->run, record)) {
        for_each_member(context, record, widen_ranges, context);
    }
    return true;
}

static ts_case_ranges *empty_ranges(ts_arena *arena) {
    const ts_interval empty = {INFINITY, -INFINITY};
    ts_case_ranges *ranges = TS_TAKE(arena, ts_case_ranges, 1);
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        ranges->dims[i] = empty;
    }
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        ranges->options[i] = ranges->drawn_options[i] = empty;
    }
    return ranges;
}

/* Whether another output of the same calls came in more cases. */
static bool is_rarer_output(const ts_groups *groups, const ts_group *group) {
    bool rarer = false;
    for (int g = 0; group->output != TS_ALL_OUTPUTS && !rarer && g < groups->count; g++) {
        const ts_group *other = groups->items[g];
        rarer = other->suite == group->suite && other->kernel == group->kernel &&
                other->cases > group->cases &&
                ts_differing_facets(group->names, other->names) == 1U << TS_FACET_OUTPUT;
    }
    return rarer;
}

/* It takes a walk of its own, which only a run with declined cases pays for. */
static bool find_ranges(ts_groups *groups, ts_arena *arena, ts_error *error) {
    bool needed = false;
    for (int g = 0; g < groups->count; g++) {
        const ts_group *group = groups->items[g];
        if (group->cases > 0 && (group->uncompared > 0 || is_rarer_output(groups, group))) {
            groups->items[g]->ranges = empty_ranges(arena);
            needed = true;
        }
    }
    return !needed || ts_run_file_walk(groups->run, TS_PART_SHAPES, range_record, groups, error);
}

bool ts_groups_find(ts_run_file *run, ts_split split, ts_arena *arena, ts_groups *groups,
                    ts_error *error) {
    int suite_count = run->manifest->suite_count;
    *groups = (ts_groups){.run = run,
                          .split = split,
                          .bands = TS_TAKE(arena, ts_bands, suite_count),
                          .settings = ts_group_settings(run->manifest, split.by_params, arena),
                          .slots = TS_TAKE(arena, ts_group **, suite_count)};
    groups->devices = ts_manifest_devices(run->manifest, arena, &groups->device_of_origin);
    if (!ts_find_bands(run, split.by_size, arena, groups->bands, error)) {
        return false;
    }
    for (int s = 0; s < suite_count; s++) {
        groups->slots[s] = TS_ZEROS(arena, ts_group *, slot_count(groups, s));
    }
    finding with = {groups, arena};
    if (!ts_run_file_walk(run, split.by_size ? TS_PART_SHAPES : 0, enrol_record, &with, error)) {
        return false;
    }
    ts_buffer items = {0};
    for (int s = 0; s < suite_count; s++) {
        for (int64_t i = 0; i < slot_count(groups, s); i++) {
            if (groups->slots[s][i]) {
                groups->slots[s][i]->row = groups->count++;
                *TS_PUSH(&items, ts_group *) = groups->slots[s][i];
            }
        }
    }
    groups->items = ts_buffer_finish(&items, arena);
    return find_ranges(groups, arena, error);
}

typedef struct visiting {
    const ts_groups *groups;
    ts_member_visitor visit;
    void *context;
} visiting;

static void visit_member(void *context, const member *at) {
    const visiting *with = context;
    ts_output_errors room[TS_MAX_OUTPUTS];
    ts_case_errors errors = ts_case_errors_of(at->answer, room);
    if (errors.count > 0 && *at->slot && !is_sampled(at->answer)) {
        with->visit(with->context, *at->slot, at->answer, errors);
    }
}

void ts_groups_visit(const ts_groups *groups, const ts_record *record, ts_member_visitor visit,
                     void *context) {
    if (ts_is_fair_draw(groups->run, record)) {
        for_each_member(groups, record, visit_member, &(visiting){groups, visit, context});
    }
}

static bool visit_record(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    const visiting *with = context;
    ts_groups_visit(with->groups, record, with->visit, with->context);
    return true;
}

bool ts_groups_walk(const ts_groups *groups, unsigned parts, ts_member_visitor visit, void *context,
                    ts_error *error) {
    visiting with = {groups, visit, context};
    parts |= groups->split.by_size ? TS_PART_SHAPES : 0;
    return ts_run_file_walk(groups->run, parts, visit_record, &with, error);
}
