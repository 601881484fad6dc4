#include "analysis/report/report.h"

#include "analysis/report/charts.h"
#include "analysis/report/sliders.h"
#include "analysis/summary/summary_json.h"
#include "analysis/tolerance/json.h"

#include <string.h>

/* Made by CMakeLists.txt: page.html with its style and scripts in place, ending in a zero. */
extern const unsigned char ts_report_template[];

static json_t *charts_json(const ts_charts *charts, const ts_summary *summary) {
    json_t *list = json_array();
    for (int k = 0; k < summary->kernel_count; k++) {
        json_array_append_new(list, ts_charts_json(charts, summary->kernels[k]));
    }
    return list;
}

/* The data lies in a script element, which only a < can end. */
static const char *page_of(json_t *data, ts_arena *arena) {
    static const char hole[] = "REPORT_DATA";
    const char *template = (const char *)ts_report_template;
    const char *middle = strstr(template, hole);
    size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(6);
    size_t size = json_dumpb(data, NULL, 0, flags);
    char *text = TS_ZEROS(arena, char, size + 1);
    json_dumpb(data, text, size, flags);
    json_decref(data);

    ts_buffer page = {0};
    ts_buffer_append(&page, template, (size_t)(middle - template));
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, "<>&");
        ts_buffer_append(&page, at, length);
        at += length;
        if (*at) {
            ts_buffer_print(&page, "\\u%04x", *at++);
        }
    }
    ts_buffer_print(&page, "%s", middle + strlen(hole));
    return ts_buffer_finish(&page, arena);
}

const char *ts_report_head(ts_arena *arena) {
    const char *template = (const char *)ts_report_template;
    return ts_arena_copy_text(arena, template, (size_t)(strstr(template, "<body>") - template));
}

bool ts_is_report(const char *path, const char *start, size_t size) {
    (void)path;
    (void)size;
    const char *title = strstr(start, "<title>");
    return ts_after(start, "<!DOCTYPE html>") && title &&
           ts_after(title, "<title>tolsweep report</title>");
}

typedef struct drawings {
    ts_charts *charts;
    ts_sliders *sliders;
} drawings;

static bool add_record(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    const drawings *all = context;
    ts_charts_add(all->charts, record);
    ts_sliders_add(all->sliders, record);
    return true;
}

bool ts_report_make(const ts_calibration *calibration, const ts_defect_runs *runs,
                    ts_replayer replayer, ts_arena *arena, ts_report *report, ts_error *error) {
    ts_run_file *run = calibration->groups.run;
    ts_words by = calibration->request.split.by_params;
    drawings all = {ts_charts_start(run->manifest, by, arena),
                    ts_sliders_start(calibration, arena)};
    ts_summary summary;
    if (!ts_summarise(run, by, add_record, &all, arena, &summary, error)) {
        return false;
    }
    const char *slash = strrchr(run->path, '/');
    report->answer = ts_summary_sentence(&summary, arena);
    json_t *data = json_pack(
        "{so so so so so so so}", "run", ts_json_text(slash ? slash + 1 : run->path), "version",
        ts_json_text(run->manifest->tool_version), "answer", ts_json_text(report->answer),
        "summary", ts_summary_json(run, &summary, replayer, arena), "tolerances",
        ts_calibration_json(calibration, runs, replayer, arena), "charts",
        charts_json(all.charts, &summary), "sliders", ts_sliders_json(all.sliders, runs));
    report->page = page_of(data, arena);
    return true;
}
