#include "analysis/tolerance/groups.h"

#include "core/text.h"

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

ts_sizes ts_sizes_of(const ts_suite_info *suite, const ts_record *record) {
    ts_sizes sizes = {{0}};
    memcpy(sizes.of, record->dims, (size_t)suite->dims.count * sizeof(int64_t));
    sizes.of[suite->dims.count] = record->elements;
    return sizes;
}

const char *ts_size_name(const ts_suite_info *suite, int size) {
    return size < suite->dims.count ? suite->dims.items[size] : "elements";
}

int ts_octave_of(int64_t size) {
    return size <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)size - 1);
}

int ts_band_of(const ts_bands *bands, const ts_sizes *sizes) {
    int band = 0;
    while (band + 1 < bands->count && sizes->of[bands->size] > bands->high[band]) {
        band++;
    }
    return band;
}

enum {
    OCTAVES = 64
};

/* An absent dim counts as 1. */
typedef struct octave {
    int64_t cases, low, high;
} octave;

typedef struct size_census {
    const ts_groups *groups;
    octave *octaves; /* OCTAVES for each suite */
} size_census;

static bool count_size(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    const size_census *census = context;
    int row = census->groups->bands[record->suite].size;
    if (row >= 0 && ts_is_fair_draw(census->groups->run, record)) {
        const ts_suite_info *suite = &census->groups->run->manifest->suites[record->suite];
        int64_t size = ts_sizes_of(suite, record).of[row];
        size = size < 0 ? 1 : size;
        octave *own = &census->octaves[record->suite * OCTAVES + ts_octave_of(size)];
        own->low = own->cases++ ? ts_min(own->low, size) : size;
        own->high = ts_max(own->high, size);
    }
    return true;
}

static void join_octaves(const octave *octaves, ts_bands *bands) {
    int64_t total = 0;
    for (int k = 0; k < OCTAVES; k++) {
        total += octaves[k].cases;
    }
    int64_t enough = (total + TS_MOST_BANDS - 1) / TS_MOST_BANDS;
    int64_t left = total;
    int64_t in_band = 0;
    bands->count = 0;
    for (int k = 0; k < OCTAVES; k++) {
        if (octaves[k].cases == 0) {
            continue;
        }
        if (bands->count == 0 || (in_band >= enough && left >= enough)) {
            bands->low[bands->count++] = octaves[k].low;
            in_band = 0;
        }
        bands->high[bands->count - 1] = octaves[k].high;
        in_band += octaves[k].cases;
        left -= octaves[k].cases;
    }
    bands->count = (int)ts_max(1, bands->count);
}

static bool find_bands(ts_groups *groups, ts_arena *arena, ts_error *error) {
    const ts_manifest *manifest = groups->run->manifest;
    const char *name = groups->split.by_size;
    bool named = false;
    for (int s = 0; s < manifest->suite_count; s++) {
        ts_words dims = manifest->suites[s].dims;
        int size = name ? ts_name_find(TS_WORD_NAMES(dims), name) : -1;
        size = name && size < 0 && strcmp(name, "elements") == 0 ? dims.count : size;
        groups->bands[s] = (ts_bands){.size = size, .count = 1};
        named |= size >= 0 && ts_run_file_selects(groups->run, s);
    }
    if (!name) {
        return true;
    }
    if (!named) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--by %s: no suite has that dim or parameter; give output, device, size, "
                       "params, or the name of one",
                       name);
    }
    size_census census = {groups, TS_ZEROS(arena, octave, manifest->suite_count * OCTAVES)};
    if (!ts_run_file_walk(groups->run, TS_PART_SHAPES, count_size, &census, error)) {
        return false;
    }
    for (int s = 0; s < manifest->suite_count; s++) {
        join_octaves(&census.octaves[(ptrdiff_t)s * OCTAVES], &groups->bands[s]);
    }
    return true;
}

static int output_slots(const ts_groups *groups) {
    return groups->split.by_output ? TS_MAX_OUTPUTS : 1;
}

static int device_slots(const ts_groups *groups) {
    return groups->split.by_device ? groups->devices.count : 1;
}

static int64_t slot_count(const ts_groups *groups, int suite) {
    return (int64_t)groups->run->manifest->suites[suite].kernels.count * TS_DTYPE_COUNT *
           output_slots(groups) * groups->bands[suite].count * device_slots(groups) *
           groups->settings[suite].count;
}

/* One answer's part in one group: all of it, or one output. */
typedef struct member {
    const ts_record *record;
    ts_answer answer;
    int band;
    ts_group **slot;
} member;

typedef void (*member_step)(void *context, const member *member);

static void for_each_member(const ts_groups *groups, const ts_record *record, member_step step,
                            void *context) {
    const ts_bands *bands = &groups->bands[record->suite];
    member at = {.record = record};
    if (bands->count > 1) {
        ts_sizes sizes = ts_sizes_of(&groups->run->manifest->suites[record->suite], record);
        at.band = ts_band_of(bands, &sizes);
    }
    int device = groups->split.by_device ? groups->device_of_origin[record->origin] : 0;
    const ts_setting_groups *settings = &groups->settings[record->suite];
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        int part = groups->split.by_output ? 1 : answer.count;
        for (int first = 0; first < answer.count; first += part) {
            at.answer = (ts_answer){answer.kernel, part, answer.results + first};
            int64_t slot = (int64_t)answer.kernel * TS_DTYPE_COUNT + record->dtype;
            slot = slot * output_slots(groups) +
                   (groups->split.by_output ? answer.results[first].output : 0);
            slot = (slot * bands->count + at.band) * device_slots(groups) + device;
            slot = slot * settings->count + settings->of_setting[record->setting];
            at.slot = &groups->slots[record->suite][slot];
            step(context, &at);
        }
    }
}

static const char *band_name(const ts_suite_info *suite, const ts_bands *bands, int band,
                             ts_arena *arena) {
    if (bands->size < 0) {
        return NULL;
    }
    const char *name = ts_size_name(suite, bands->size);
    long long low = bands->low[band];
    long long high = bands->high[band];
    return low == high ? ts_arena_format(arena, "%s %lld", name, low)
                       : ts_arena_format(arena, "%s %lld..%lld", name, low, high);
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
                        .output = TS_ALL_OUTPUTS,
                        .band = first->band,
                        .dtype = record->dtype,
                        .names = {suite->name, suite->kernels.items[first->answer.kernel],
                                  ts_formats[record->dtype].name},
                        .kept = TS_TAKE(with->arena, ts_kept_case, TS_KEPT_CASES)};
    if (groups->split.by_output) {
        group->output = first->answer.results[0].output;
        group->names[TS_FACET_OUTPUT] = suite->outputs.items[group->output];
    }
    group->names[TS_FACET_SIZE] =
        band_name(suite, &groups->bands[record->suite], first->band, with->arena);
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

static void enrol(void *context, const member *at) {
    const finding *with = context;
    const ts_run_file *run = with->groups->run;
    ts_group *group = *at->slot ? *at->slot : (*at->slot = new_group(with, at));
    bool compared = false;
    bool remarkable = false;
    for (int i = 0; i < at->answer.count; i++) {
        const ts_result *result = &at->answer.results[i];
        compared |= ts_result_is_compared(result);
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
    if (compared && group->kept_count < TS_KEPT_CASES) {
        ts_run_file_fill(run, TS_NEED_PARTS | TS_PART_SHAPES);
        ts_output_errors room[TS_MAX_OUTPUTS];
        group->kept[group->kept_count++] = (ts_kept_case){
            at->record->index, ts_sizes_of(&run->manifest->suites[group->suite], at->record),
            ts_case_errors_copy(ts_case_errors_of(at->answer, room), with->arena)};
    }
}

static bool enrol_record(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    for_each_member(((const finding *)context)->groups, record, enrol, context);
    return true;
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
    if (!find_bands(groups, arena, error)) {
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
    return true;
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
