#include "cli/dry_run.h"

#include "cases/config/draw.h"
#include "core/json.h"
#include "sweep/estimate.h"
#include "sweep/mpi/comm.h"

#include <math.h>
#include <stdio.h>

enum {
    SAMPLES = 3
};

typedef struct plan {
    const ts_config *config;
    ts_estimate *suites;
    ts_estimate total;
    int64_t cases;
    int jobs;
} plan;

static const char *sample(const plan *p, int suite, int64_t index, ts_arena *arena) {
    if (index >= ts_min(SAMPLES, p->config->suites[suite].cases)) {
        return NULL;
    }
    ts_case recipe = ts_draw_case(p->config, suite, index);
    return ts_case_text(&recipe, arena);
}

/* The journal and run.h5 are both there during the export. */
static double peak_disk_bytes(const plan *p) {
    return fmin(2 * p->total.disk_bytes, 0x1p62);
}

static void print_text(const plan *p, ts_arena *arena) {
    printf("%s would take about %s on %s, %s of memory a job, and up to %s of disk.\n",
           ts_show_counted(p->cases, "case").text,
           ts_show_duration(p->total.job_seconds / p->jobs).text,
           ts_show_counted(p->jobs, "job").text, ts_show_bytes(p->total.memory_bytes).text,
           ts_show_bytes(peak_disk_bytes(p)).text);
    for (int i = 0; i < p->config->suite_count; i++) {
        const ts_suite *suite = &p->config->suites[i];
        printf("\n%s: %s at about %s each (timed on %s), such as\n", suite->name,
               ts_show_counted(suite->cases, "case").text,
               ts_show_duration(p->suites[i].job_seconds / (double)suite->cases).text,
               ts_show_count(p->suites[i].timed).text);
        const char *text;
        for (int64_t index = 0; (text = sample(p, i, index, arena)); index++) {
            printf("  %s\n", text);
        }
    }
    printf("\nNothing was written. Run the same command without --dry-run.\n");
}

static json_t *plan_json(const plan *p, ts_arena *arena) {
    json_t *suites = json_array();
    for (int i = 0; i < p->config->suite_count; i++) {
        const ts_suite *suite = &p->config->suites[i];
        json_t *samples = json_array();
        const char *text;
        for (int64_t index = 0; (text = sample(p, i, index, arena)); index++) {
            json_array_append_new(samples, ts_json_text(text));
        }
        json_array_append_new(suites, json_pack("{so sI sf so}", "suite", ts_json_text(suite->name),
                                                "cases", (json_int_t)suite->cases, "job_seconds",
                                                p->suites[i].job_seconds, "samples", samples));
    }
    return json_pack("{sI si si sf sI sI so}", "cases", (json_int_t)p->cases, "ranks",
                     ts_comm().size, "jobs", p->jobs, "seconds", p->total.job_seconds / p->jobs,
                     "memory_bytes_per_job", (json_int_t)ceil(p->total.memory_bytes), "disk_bytes",
                     (json_int_t)ceil(peak_disk_bytes(p)), "suites", suites);
}

bool ts_print_dry_run(ts_startup *startup, const ts_args *args, ts_arena *arena, ts_error *error) {
    const ts_config *config = &startup->config;
    plan p = {config, TS_TAKE(arena, ts_estimate, config->suite_count),
              .jobs = startup->first_job[ts_comm().size]};
    for (int i = 0; i < config->suite_count; i++) {
        if (!ts_estimate_suite(startup, i, &p.suites[i], error)) {
            return false;
        }
        p.cases += config->suites[i].cases;
        p.total.job_seconds += p.suites[i].job_seconds;
        p.total.disk_bytes += p.suites[i].disk_bytes;
        p.total.memory_bytes = fmax(p.total.memory_bytes, p.suites[i].memory_bytes);
    }
    if (args->json) {
        ts_give_json(args, plan_json(&p, arena));
    } else {
        print_text(&p, arena);
    }
    return true;
}
