#include "fuzz/foreman.h"

#include "core/hash.h"
#include "core/system.h"
#include "fuzz/severity.h"

#include <math.h>

enum {
    /* A lane's rounds and batches start short, and grow as it proves quick and alive. */
    FIRST_ROUND = 4,
    LONGEST_ROUND = 8192,
    LONGEST_REPEATABLE_ROUND = 1024,
    LARGEST_BATCH = 32,
    /* Sightings that may wait for their study, in one lane and of one sort. */
    MOST_WAITING = 2,
    /* A lane's first studies are free. After that they must leave the search its share. */
    FREE_STUDIES = 6
};

#define ROUND_SECONDS 0.25
#define BATCH_SECONDS 0.05
#define STUDY_SECONDS 15.0
/* So long that the count of questions ends a study, unless the kernel hangs. */
#define REPEATABLE_STUDY_SECONDS 40.0

/* Of a lane's effort in search, what may go to failures that look new, and to audits. */
static const double STUDY_SHARE = 1;
static const double AUDIT_SHARE = 0.2;

static double seconds_left(const ts_foreman *f) {
    return f->settings->seconds > 0 ? f->settings->seconds - f->state->seconds : INFINITY;
}

static bool studies_are_within(const ts_foreman *f, const ts_lane *lane, double share) {
    double work = 0;
    for (int i = 0; i < TS_SIZE_CLASSES; i++) {
        work += lane->steering.work[i];
    }
    return f->is_repeatable ? lane->study_work <= share * work
                            : lane->study_seconds <= share * lane->coverage.seconds;
}

static bool affords_study(const ts_foreman *f, const ts_lane *lane) {
    return lane->studies < FREE_STUDIES || studies_are_within(f, lane, STUDY_SHARE);
}

static int64_t cases_left(const ts_foreman *f, int row) {
    const ts_ledger *ledger = &f->state->ledger;
    const ts_lane *lane = &ledger->lanes[row];
    if (f->settings->stops_at_first &&
        (lane->cause_count > 0 || ts_lane_waiting(ledger, row, NULL))) {
        return 0;
    }
    return f->settings->cases > 0 ? f->settings->cases - lane->coverage.cases - f->promised[row]
                                  : INT64_MAX;
}

static ts_task_order *start_item(const ts_foreman *f, int row, ts_buffer *item) {
    const ts_lane *lane = &f->state->ledger.lanes[row];
    size_t causes = (size_t)lane->cause_count * sizeof(ts_cause);
    ts_task_order *order = ts_buffer_grow(item, sizeof *order + causes);
    memset(order, 0, sizeof *order);
    memcpy(order + 1, lane->causes, causes);
    order->suite = lane->suite;
    order->kernel = lane->kernel;
    order->lane = row;
    order->cause_count = lane->cause_count;
    return order;
}

static int batch_for(const ts_foreman *f, const ts_coverage *done) {
    double cases = (double)done->cases;
    double batch = fmin(LARGEST_BATCH, 1 + cases / FIRST_ROUND);
    if (!f->is_repeatable && done->seconds > 0) {
        batch = fmin(batch, 1 + BATCH_SECONDS * cases / done->seconds);
    }
    return (int)batch;
}

static void order_round(ts_foreman *f, int row, ts_buffer *item) {
    ts_ledger *ledger = &f->state->ledger;
    ts_lane *lane = &ledger->lanes[row];
    const char *suite = ts_lane_suite(ledger, row)->name;
    bool is_calm = ts_lane_waiting(ledger, row, NULL) == 0;
    int64_t longest = f->is_repeatable ? LONGEST_REPEATABLE_ROUND : LONGEST_ROUND;
    ts_round_order *order = &start_item(f, row, item)->round;
    order->seed = ts_hash(suite, strlen(suite), ledger->config->seed);
    order->stream = lane->rounds++;
    order->cases_before = lane->coverage.cases + f->promised[row];
    order->most_cases =
        ts_min(cases_left(f, row), ts_min(longest, FIRST_ROUND + lane->coverage.cases));
    order->batch = batch_for(f, &lane->coverage);
    order->seconds = f->is_repeatable ? seconds_left(f) : fmin(ROUND_SECONDS, seconds_left(f));
    order->climbs = f->settings->climbs;
    order->stops_early = is_calm && affords_study(f, lane);
    order->wants_audit = is_calm && studies_are_within(f, lane, AUDIT_SHARE);
    memcpy(order->audited, lane->audited, sizeof order->audited);
    order->steering = lane->steering;
    order->corpus = lane->corpus;
    f->promised[row] += order->most_cases;
}

static void drop(ts_foreman *f, const ts_finding *finding) {
    if (ts_finding_is_listed(finding)) {
        *TS_PUSH(&f->dropped, ts_finding_name) = ts_name_of(finding);
        f->must_save = true;
    }
}

/* One at a time in a lane, so that each study knows of all those before it. */
static bool lane_is_studying(const ts_ledger *ledger, int lane) {
    bool found = false;
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        const ts_finding *finding = ts_finding_at(ledger, i);
        found = found || (finding->lane == lane && finding->is_being_studied);
    }
    return found;
}

/* Drops the sightings that studies have explained since, and audits for which no time is left. */
static void weed(ts_foreman *f) {
    ts_ledger *ledger = &f->state->ledger;
    for (int i = ts_ledger_length(ledger) - 1; i >= 0; i--) {
        ts_finding *finding = ts_finding_at(ledger, i);
        if (finding->stage != TS_SIGHTED || finding->is_being_studied) {
            continue;
        }
        bool is_audit = finding->sighting.is_audit;
        ts_finding *known =
            is_audit ? NULL : ts_ledger_explain(ledger, finding->lane, &finding->sighting);
        if (known) {
            known->failures += finding->failures;
        }
        if (known || (is_audit && seconds_left(f) <= 0)) {
            drop(f, finding);
            ts_ledger_remove(ledger, finding->number);
        }
    }
}

/* The gravest is studied first, in case time runs out. An audit is most likely nothing new. */
static bool is_more_urgent(const ts_finding *a, const ts_finding *b) {
    return a->sighting.is_audit == b->sighting.is_audit ? ts_finding_is_graver(a, b)
                                                        : b->sighting.is_audit;
}

static bool order_study(ts_foreman *f, ts_buffer *item) {
    const ts_ledger *ledger = &f->state->ledger;
    ts_finding *next = NULL;
    int waiting = 0;
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        ts_finding *finding = ts_finding_at(ledger, i);
        if (finding->stage == TS_SIGHTED && !finding->is_being_studied) {
            waiting++;
            bool comes_first = !next || is_more_urgent(finding, next);
            next = comes_first && !lane_is_studying(ledger, finding->lane) ? finding : next;
        }
    }
    if (!next) {
        return false;
    }
    /* What is left is shared among those that wait, with a second to spare for reports. */
    double grace = next->sighting.is_audit ? 2 : TS_SHRINKING_GRACE - 1;
    double share = (seconds_left(f) + grace) / ceil((double)waiting / f->state->jobs);
    ts_task_order *order = start_item(f, next->lane, item);
    order->finding = next->number;
    order->study = (ts_study_order){
        next->sighting, fmin(share, f->is_repeatable ? REPEATABLE_STUDY_SECONDS : STUDY_SECONDS)};
    next->is_being_studied = true;
    return true;
}

bool ts_foreman_next(ts_foreman *f, ts_buffer *item) {
    int lanes = f->state->ledger.lane_count;
    if (order_study(f, item)) {
        return true;
    }
    for (int i = 0; i < lanes && seconds_left(f) > 0; i++) {
        int row = f->next_lane;
        f->next_lane = (row + 1) % lanes;
        if (cases_left(f, row) > 0) {
            order_round(f, row, item);
            return true;
        }
    }
    return false;
}

bool ts_foreman_has_work(ts_foreman *f) {
    const ts_ledger *ledger = &f->state->ledger;
    bool searches = false;
    bool studies = false;
    for (int row = 0; row < ledger->lane_count && !searches; row++) {
        searches = seconds_left(f) > 0 && (cases_left(f, row) > 0 || f->promised[row] > 0);
    }
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        studies = studies || ts_finding_at(ledger, i)->stage == TS_SIGHTED;
    }
    f->state->is_searching = searches;
    return searches || studies;
}

/* Such a failure is always worth a study, whatever the others have cost. */
static bool goes_beyond_all(const ts_ledger *ledger, int row, const ts_symptom *symptom) {
    const ts_lane *lane = &ledger->lanes[row];
    bool beyond = true;
    for (int i = 0; i < lane->cause_count; i++) {
        beyond = beyond && ts_symptom_goes_beyond(symptom, &lane->causes[i].symptom);
    }
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        const ts_finding *other = ts_finding_at(ledger, i);
        bool waits = other->lane == row && other->stage == TS_SIGHTED;
        beyond = beyond && (!waits || ts_symptom_goes_beyond(symptom, &other->sighting.symptom));
    }
    return beyond;
}

static bool hear_sighting(ts_foreman *f, int row, const ts_sighting *seen, ts_error *error) {
    ts_ledger *ledger = &f->state->ledger;
    const ts_lane *lane = &ledger->lanes[row];
    int waiting = ts_lane_waiting(ledger, row, &seen->symptom);
    if (seen->is_audit) {
        if (waiting == 0) {
            ts_ledger_add(ledger, row, seen);
        }
        return true;
    }
    ts_finding *known = ts_ledger_explain(ledger, row, seen);
    if (known) {
        known->failures++;
        return true;
    }
    if (!goes_beyond_all(ledger, row, &seen->symptom) &&
        (waiting >= MOST_WAITING || !affords_study(f, lane))) {
        return true;
    }
    /* A number that was just freed must lose its old files before it gets new ones. */
    if (f->dropped.size > 0 && !ts_foreman_save(f, error)) {
        return false;
    }
    f->must_save = true;
    return ts_folder_put_finding(&f->state->folder, ledger, ts_ledger_add(ledger, row, seen), seen,
                                 error);
}

static bool hear_round(ts_foreman *f, const ts_task_order *order, ts_buffer *bytes,
                       ts_error *error) {
    ts_ledger *ledger = &f->state->ledger;
    ts_lane *lane = &ledger->lanes[order->lane];
    const ts_op *op = ts_lane_suite(ledger, order->lane)->lineup.op;
    ts_round_report *report = TS_ITEMS(bytes, ts_round_report);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        report->coverage.suspects[i].specimen.recipe.outline.op = op;
    }
    f->promised[order->lane] -= order->round.most_cases;
    f->state->cases += report->coverage.cases;
    ts_coverage_merge(&lane->coverage, &report->coverage);
    ts_steering_merge(&lane->steering, &order->round.steering, &report->steering);
    ts_corpus_merge(&lane->corpus, &report->corpus);
    for (int i = 0; i < order->cause_count; i++) {
        ts_finding_numbered(ledger, lane->causes[i].finding)->failures += report->hits[i];
    }
    bool fine = true;
    for (size_t at = sizeof *report; fine && at < bytes->size;) {
        ts_sighting *seen = (ts_sighting *)(bytes->data + at);
        ts_sighting_bind(seen, op);
        if (seen->is_audit) {
            lane->audited[report->audit_sort / 64] |= 1ULL << report->audit_sort % 64;
        }
        fine = hear_sighting(f, order->lane, seen, error);
        at += seen->size;
    }
    return fine;
}

static bool hear_study(ts_foreman *f, const ts_task_order *order, ts_buffer *bytes,
                       ts_error *error) {
    ts_ledger *ledger = &f->state->ledger;
    ts_lane *lane = &ledger->lanes[order->lane];
    ts_study_report *report = TS_ITEMS(bytes, ts_study_report);
    ts_sighting *seen = bytes->size > sizeof *report ? (ts_sighting *)(report + 1) : NULL;
    ts_finding *studied = ts_finding_numbered(ledger, order->finding);
    studied->is_being_studied = false;
    if (report->was_cut_short) {
        return true;
    }
    if (seen) {
        ts_sighting_bind(seen, ts_lane_suite(ledger, order->lane)->lineup.op);
    }
    if (f->dropped.size > 0 && !ts_foreman_save(f, error)) {
        return false;
    }
    if (report->cause.finding != 0) {
        drop(f, studied);
    }
    lane->studies++;
    lane->study_work += report->work;
    lane->study_seconds += report->seconds;
    ts_sighting first = studied->sighting;
    /* Shrinking may have slipped to a slighter fault, and the graver one may be too rare to come
     * again. Its next study knows of the slighter one, and keeps clear of it. */
    if (!first.is_audit && !f->settings->stops_at_first &&
        ts_is_clearly_larger(first.symptom.size, report->cause.symptom.size)) {
        first.is_audit = true;
        ts_ledger_add(ledger, order->lane, &first);
    }
    ts_finding *changed = ts_ledger_conclude(ledger, order->finding, report, seen);
    f->must_save = f->must_save || changed || report->cause.finding == 0;
    return !changed || ts_folder_put_finding(&f->state->folder, ledger, changed, seen, error);
}

bool ts_foreman_hear(ts_foreman *f, const ts_task_order *order, ts_buffer *report,
                     ts_error *error) {
    bool fine = order->finding == 0 ? hear_round(f, order, report, error)
                                    : hear_study(f, order, report, error);
    weed(f);
    return fine && (!f->must_save || ts_foreman_save(f, error));
}

bool ts_foreman_save(ts_foreman *f, ts_error *error) {
    if (!ts_folder_save(&f->state->folder, &f->state->ledger, error)) {
        return false;
    }
    for (int64_t i = 0; i < TS_LENGTH(&f->dropped, ts_finding_name); i++) {
        ts_folder_drop_finding(&f->state->folder, TS_ITEMS(&f->dropped, ts_finding_name)[i]);
    }
    ts_buffer_clear(&f->dropped);
    f->must_save = false;
    return true;
}
