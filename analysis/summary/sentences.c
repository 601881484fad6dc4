/* A summary in words, for the terminal and the report. */
#include "analysis/summary/phrase.h"
#include "analysis/summary/summary.h"

const char *ts_summary_sentence(const ts_summary *summary, ts_arena *arena) {
    const ts_verdict_count *calls = &summary->calls;
    const char *answer = "No bug";
    if (calls->counts[TS_BUG] > 0) {
        answer = "Found a bug";
    } else if (calls->wrong_baselines > 0) {
        answer = "Found a bug in an `against` kernel";
    } else if (ts_finding_count(calls, false) > 0) {
        answer = "Some calls failed";
    } else if (calls->reasons[TS_FAR_OFF] > 0) {
        answer = "Some outputs are far off, and cannot be judged,";
    } else if (calls->counts[TS_OK] + calls->counts[TS_IMPRECISE] + calls->counts[TS_SUSPECT] ==
               0) {
        answer = "Nothing could be judged";
    }
    int64_t sampled = 0;
    for (int k = 0; k < summary->kernel_count; k++) {
        sampled += summary->kernels[k]->sampled;
    }
    const char *caveat =
        sampled == 0
            ? ""
            : ts_arena_format(arena, " Of those calls, %s were judged only on a sample. %s",
                              ts_show_count(sampled).text, ts_sample_notice);
    return ts_arena_format(
        arena, "%s among %s. Kernel calls: %s.%s%s", answer,
        ts_show_counted(summary->cases, "case").text, ts_verdict_list(calls, arena), caveat,
        summary->broken_rules > 0 ? " Some fail a rule that the config lists." : "");
}

const char *ts_kernel_label(const ts_manifest *manifest, const ts_kernel_summary *kernel,
                            ts_arena *arena) {
    const ts_suite_info *suite = &manifest->suites[kernel->suite];
    const char *parts[] = {suite->name, suite->kernels.items[kernel->kernel],
                           ts_formats[kernel->dtype].name, kernel->params};
    return ts_join(arena, ", ", parts, TS_COUNT(parts));
}

static bool differ_only_in_params(const ts_kernel_summary *a, const ts_kernel_summary *b) {
    return a->suite == b->suite && a->kernel == b->kernel && a->dtype == b->dtype;
}

ts_words ts_summary_unmeasured(const ts_manifest *manifest, const ts_summary *summary,
                               ts_arena *arena) {
    ts_words sentences = {.items = TS_TAKE(arena, const char *, summary->kernel_count)};
    for (int k = 0; k < summary->kernel_count;) {
        const ts_kernel_summary *first = summary->kernels[k];
        int64_t cases = 0;
        int64_t declined = 0;
        for (; k < summary->kernel_count && differ_only_in_params(first, summary->kernels[k]);
             k++) {
            cases += summary->kernels[k]->verdicts.cases;
            declined += summary->kernels[k]->verdicts.counts[TS_UNSUPPORTED];
        }
        if (declined == cases) {
            const ts_suite_info *suite = &manifest->suites[first->suite];
            sentences.items[sentences.count++] =
                ts_arena_format(arena, "%s, %s, %s was not measured: the kernel declined all %s.",
                                suite->name, suite->kernels.items[first->kernel],
                                ts_formats[first->dtype].name, ts_show_counted(cases, "case").text);
        }
    }
    return sentences;
}

ts_alarms ts_summary_alarms(const ts_manifest *manifest, const ts_summary *summary,
                            ts_arena *arena) {
    const ts_verdict_count **counts =
        TS_TAKE(arena, const ts_verdict_count *, summary->kernel_count);
    const char **labels = TS_TAKE(arena, const char *, summary->kernel_count);
    for (int k = 0; k < summary->kernel_count; k++) {
        counts[k] = &summary->kernels[k]->verdicts;
        labels[k] = ts_kernel_label(manifest, summary->kernels[k], arena);
    }
    return ts_alarms_of(manifest, counts, labels, summary->kernel_count, arena);
}

const char *ts_outlier_sentence(const ts_manifest *manifest, const ts_outlier *outlier,
                                ts_arena *arena) {
    const ts_origin *origin = &manifest->origins[outlier->origin];
    return ts_arena_format(
        arena,
        "%s (%s; %s) stands apart. In %s, %s, its typical error is %s times the others', and it "
        "has "
        "%s findings in %s, where they have %s in %s.",
        origin->host, origin->device, origin->details,
        ts_kernel_label(manifest, outlier->where, arena),
        manifest->suites[outlier->where->suite].outputs.items[outlier->output],
        ts_show_rough(outlier->error_ratio).text, ts_show_count(outlier->findings).text,
        ts_show_counted(outlier->cases, "case").text, ts_show_count(outlier->other_findings).text,
        ts_show_count(outlier->other_cases).text);
}
