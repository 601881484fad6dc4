#include "cli/pytest_run.h"

#include "analysis/assertions/advise.h"
#include "analysis/assertions/answer.h"
#include "analysis/assertions/page.h"
#include "analysis/assertions/patch.h"
#include "analysis/assertions/study_json.h"
#include "analysis/report/report.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_HEADROOM = 1000,
    PLACES_ON_A_LINE = 2
};

/* How many sites of each concern the summary shows, so that it fits a screen. Those with 0 get one
 * line between them. */
static const int most_shown[TS_CONCERN_ADVICE] = {[TS_CONCERN_FLAKY] = 4,
                                                  [TS_CONCERN_VACUOUS] = 5,
                                                  [TS_CONCERN_BROKEN] = 1,
                                                  [TS_CONCERN_TAIL] = 1};

static const char apply_patch[] = "--format patch | git apply";

typedef ts_exit study_job(ts_reading *reading, ts_study *study, const ts_args *args,
                          ts_error *error);

bool ts_check_pytest_flags(const ts_args *args, ts_error *error) {
    static const char *const of_configs[] = {"kernel", "dtype", "by",     "across", "rule",
                                             "atol",   "rtol",  "factor", "limit",  "test-cases",
                                             "power",  "old",   "new",    "speed"};
    for (int i = 0; i < TS_COUNT(of_configs); i++) {
        if (ts_arg(args, of_configs[i])) {
            return ts_fail(error, TS_BAD_INPUT,
                           "--%s is for a sweep of a config, and this is a run of pytest",
                           of_configs[i]);
        }
    }
    return true;
}

bool ts_read_study_request(const ts_args *args, ts_study_request *request, ts_error *error) {
    *request = (ts_study_request){NAN, 0.95, TS_USUAL_HEADROOM};
    const char *headroom = ts_arg(args, "headroom");
    if (headroom && !(ts_parse_real(headroom, &request->headroom, error) &&
                      request->headroom >= 1 && request->headroom <= MOST_HEADROOM)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--headroom: expected a factor from 1 to %d, not \"%s\"", MOST_HEADROOM,
                       headroom);
    }
    return ts_arg_share(args, "rate", 1e-9, 0.99, &request->rate, error) &&
           ts_arg_share(args, "confidence", 0.01, 0.999999, &request->confidence, error);
}

static ts_exit with_study(study_job *job, ts_reading *reading, const ts_args *args,
                          ts_error *error) {
    ts_study study = {0};
    ts_study_request request;
    bool is_ready = ts_check_pytest_flags(args, error) &&
                    ts_read_study_request(args, &request, error) &&
                    ts_study_open(&study, &reading->run, reading->arena, error) &&
                    ts_study_advise(&study, request, error);
    ts_exit status = is_ready ? job(reading, &study, args, error) : TS_EXIT_FAILED;
    ts_study_close(&study);
    return status;
}

static bool is_finding(const ts_assertion *a) {
    return a->is_flaky || a->is_vacuous || a->is_broken;
}

static bool has_finding(const ts_study *study) {
    bool found = false;
    for (int i = 0; i < study->count; i++) {
        found |= is_finding(&study->assertions[i]);
    }
    return found;
}

static bool check_measured(const ts_study *study, ts_error *error) {
    if (study->trials == 0) {
        return ts_fail(error, TS_TOO_LITTLE,
                       "nothing was measured: the run ended before its first trial");
    }
    ts_test_counts counts = ts_study_counts(study);
    return counts.assertions > 0 || ts_fail_unmeasured(counts.tests > 0, error);
}

static ts_exit status_of(const ts_study *study, ts_error *error) {
    bool is_flaky = ts_study_sites(study, TS_CONCERN_FLAKY).count > 0;
    if (!is_flaky && !check_measured(study, error)) {
        return TS_EXIT_FAILED;
    }
    return has_finding(study) ? TS_EXIT_FINDING : TS_EXIT_FINE;
}

static void print_headline(const ts_study *study) {
    ts_print_coloured(has_finding(study) ? TS_RED : TS_BOLD, 0, "%s", ts_study_headline(study));
    putchar('\n');
}

static void print_site(const ts_study *study, const ts_site *site, ts_concern concern) {
    ts_print_item("%s %s", ts_show_line(site->worst, study->arena),
                  ts_site_finding(study, site, concern));
    ts_print_code(6, ts_site_replay(study, site, concern));
}

static void print_in_brief(const ts_study *study, ts_sites sites, ts_concern concern) {
    const char *places[PLACES_ON_A_LINE] = {0};
    for (int i = 0; i < ts_min(sites.count, PLACES_ON_A_LINE); i++) {
        places[i] = ts_show_line(sites.items[i].worst, study->arena);
    }
    int more = sites.count - PLACES_ON_A_LINE;
    ts_print_paragraph(0, "%s: %s%s.", ts_concern_headings[concern],
                       ts_join(study->arena, ", ", places, PLACES_ON_A_LINE),
                       more > 0 ? ts_arena_format(study->arena, " and %d more", more) : "");
}

/* Returns how many of its sites it left out. */
static int print_concern(const ts_study *study, ts_concern concern, bool is_verbose) {
    ts_sites sites = ts_study_sites(study, concern);
    int shown = is_verbose ? sites.count : (int)ts_min(sites.count, most_shown[concern]);
    if (sites.count > 0 && shown == 0) {
        print_in_brief(study, sites, concern);
    } else if (shown < sites.count) {
        ts_print_coloured(TS_BOLD, 0, "%s (%d of %d):", ts_concern_headings[concern], shown,
                          sites.count);
    } else if (sites.count > 0) {
        ts_print_coloured(TS_BOLD, 0, "%s:", ts_concern_headings[concern]);
    }
    for (int i = 0; i < shown; i++) {
        print_site(study, &sites.items[i], concern);
    }
    return sites.count - shown;
}

/* These are no faults and may be many, so they are only counted. Returns that count. */
static int print_unswept(const ts_study *study) {
    int constant = ts_study_sites(study, TS_CONCERN_CONSTANT).count;
    int expected = ts_study_sites(study, TS_CONCERN_EXPECTED).count;
    const char *parts[] = {
        constant > 0 ? ts_arena_format(study->arena, "%d with constant data", constant) : NULL,
        expected > 0 ? ts_arena_format(study->arena, "%d expected to fail", expected) : NULL};
    if (constant + expected > 0) {
        ts_print_paragraph(0, "Not swept: %s.",
                           ts_join(study->arena, " and ", parts, TS_COUNT(parts)));
    }
    return constant + expected;
}

static void print_notes(const ts_study *study) {
    ts_words notes = ts_study_notes(study);
    for (int i = 0; i < notes.count; i++) {
        ts_print_paragraph(0, "%s", notes.items[i]);
    }
}

static ts_exit summarise(ts_reading *reading, ts_study *study, const ts_args *args,
                         ts_error *error) {
    if (args->json) {
        ts_give_json(args, ts_study_json(study));
        return status_of(study, error);
    }
    print_headline(study);
    bool is_verbose = ts_arg(args, "verbose") != NULL;
    ts_concern end = is_verbose ? TS_CONCERN_ADVICE : TS_CONCERN_CONSTANT;
    int left_out = 0;
    for (ts_concern concern = 0; concern < end; concern++) {
        left_out += print_concern(study, concern, is_verbose);
    }
    left_out += is_verbose ? 0 : print_unswept(study);
    print_notes(study);
    if (left_out > 0) {
        ts_print_verbose_hint();
    }
    bool has_measured = ts_study_counts(study).assertions > 0;
    if (study->edits.size > 0 || (has_measured && has_finding(study))) {
        ts_print_next(reading, args, "recommend", study->edits.size > 0 ? apply_patch : NULL);
    } else if (has_measured) {
        ts_print_next(reading, args, "audit", NULL);
    }
    return status_of(study, error);
}

static ts_exit audit(ts_reading *reading, ts_study *study, const ts_args *args, ts_error *error) {
    if (args->json) {
        return summarise(reading, study, args, error);
    }
    print_headline(study);
    ts_table table = {study->arena};
    ts_table_headings(&table, ts_audit_headings);
    ts_sites sites = ts_study_sites(study, TS_CONCERN_ANY);
    for (int i = 0; i < sites.count; i++) {
        const char *cells[TS_AUDIT_COLUMNS];
        ts_audit_row(&sites.items[i], study->arena, cells);
        for (int column = 0; column < TS_AUDIT_COLUMNS; column++) {
            ts_table_cell(&table, "%s", cells[column]);
            ts_table_colour(&table, column == TS_AUDIT_STATE && is_finding(sites.items[i].worst)
                                        ? TS_RED
                                        : TS_PLAIN);
        }
        ts_table_end_row(&table);
    }
    ts_table_print(&table, 0);
    ts_print_paragraph(0, "Each line shows its worst test; --json has them all. What it catches is "
                          "a relative error in a whole output.");
    print_notes(study);
    ts_print_next(reading, args, "recommend", NULL);
    return status_of(study, error);
}

static int count_by_hand(const ts_study *study) {
    ts_sites sites = ts_study_sites(study, TS_CONCERN_ADVICE);
    int count = 0;
    for (int i = 0; i < sites.count; i++) {
        count += sites.items[i].worst->why_no_edit || !sites.items[i].worst->has_advice;
    }
    return count;
}

/* The standard output holds the diff alone, so that it can be piped. */
static void print_patch(const ts_study *study, const ts_buffer *patch) {
    fwrite(ts_buffer_text(patch), 1, patch->size, stdout);
    fprintf(stderr, "%s\n",
            patch->size > 0 ? ts_plain_text(study->arena, ts_study_promise(study))
                            : "There is nothing to patch.");
    int by_hand = count_by_hand(study);
    if (by_hand > 0) {
        fprintf(stderr,
                "The patch leaves out %s; `tolsweep recommend` without --format says why.\n",
                ts_show_counted(by_hand, "tolerance").text);
    }
}

static void print_advice(ts_reading *reading, const ts_study *study, const ts_args *args) {
    ts_sites sites = ts_study_sites(study, TS_CONCERN_ADVICE);
    ts_print_paragraph(0, "%s",
                       sites.count > 0 ? ts_study_promise(study) : "No tolerance needs to change.");
    for (int i = 0; i < sites.count; i++) {
        print_site(study, &sites.items[i], TS_CONCERN_ADVICE);
    }
    if (study->edits.size > 0) {
        ts_print_next(reading, args, "recommend", apply_patch);
    }
}

static ts_exit recommend(ts_reading *reading, ts_study *study, const ts_args *args,
                         ts_error *error) {
    const char *format = ts_arg(args, "format");
    if (format && strcmp(format, "patch") != 0) {
        ts_error_set(error, TS_BAD_INPUT, "--format %s: a run of pytest has only the format patch",
                     format);
        return TS_EXIT_FAILED;
    }
    if (!check_measured(study, error)) {
        return TS_EXIT_FAILED;
    }
    if (isnan(study->rate)) {
        const char *gaps = ts_study_gaps(study);
        ts_error_set(error, TS_TOO_LITTLE, "%s%s%s", ts_study_promise(study), gaps ? " " : "",
                     gaps ? gaps : "");
        return TS_EXIT_FAILED;
    }
    ts_buffer patch = {0};
    bool fine = !format || ts_study_patch(study, &patch, error);
    if (fine && args->json) {
        json_t *document = ts_study_json(study);
        json_object_set_new(document, "code", ts_json_text(format ? ts_buffer_text(&patch) : NULL));
        ts_give_json(args, document);
    } else if (fine && format) {
        print_patch(study, &patch);
    } else if (fine) {
        print_advice(reading, study, args);
    }
    ts_buffer_free(&patch);
    return fine ? TS_EXIT_FINE : TS_EXIT_FAILED;
}

static ts_exit report(ts_reading *reading, ts_study *study, const ts_args *args, ts_error *error) {
    const char *path = ts_arg(args, "output") ? ts_arg(args, "output") : "report.html";
    const char *page = ts_study_page(study);
    if (!ts_check_output(reading, path, "a report", ts_is_report, error) ||
        !ts_write_file(path, page, strlen(page), error)) {
        return TS_EXIT_FAILED;
    }
    ts_tell_of_report(args, path, page, ts_study_headline(study), ts_study_gaps(study));
    return TS_EXIT_FINE;
}

ts_exit ts_pytest_summary(ts_reading *reading, const ts_args *args, ts_error *error) {
    return with_study(summarise, reading, args, error);
}

ts_exit ts_pytest_audit(ts_reading *reading, const ts_args *args, ts_error *error) {
    return with_study(audit, reading, args, error);
}

ts_exit ts_pytest_recommend(ts_reading *reading, const ts_args *args, ts_error *error) {
    return with_study(recommend, reading, args, error);
}

ts_exit ts_pytest_report(ts_reading *reading, const ts_args *args, ts_error *error) {
    return with_study(report, reading, args, error);
}
