#include "sweep/importer.h"

#include "analysis/store/assertion_table.h"
#include "analysis/store/record.h"

enum {
    LARGEST_BATCH = 4 << 20
};

ts_importer ts_import_start(ts_output *output, const ts_manifest *theirs) {
    ts_importer importer = {output, theirs, TS_TAKE(output->arena, int, theirs->origin_count)};
    for (int i = 0; i < theirs->origin_count; i++) {
        importer.origins[i] = ts_output_origin(output, &theirs->origins[i]);
    }
    return importer;
}

static bool flush_batch(ts_importer *a, ts_error *error) {
    bool fine = a->batch.size == 0 || ts_journal_put_batch(a->output->journal, &a->output->manifest,
                                                           a->batch.data, a->batch.size, error);
    ts_buffer_clear(&a->batch);
    return fine;
}

static bool import_as_it_is(ts_importer *a, const ts_record *record, ts_error *error) {
    int origin = a->origins[record->origin];
    const ts_span *span = TS_ITEMS(&a->batch, ts_span);
    bool continues = a->batch.size > 0 && a->batch.size < LARGEST_BATCH &&
                     span->suite == record->suite && span->origin == origin &&
                     span->first + span->count == record->index;
    if (!continues) {
        if (!flush_batch(a, error)) {
            return false;
        }
        *TS_PUSH(&a->batch, ts_span) = (ts_span){record->suite, origin, record->index, 0};
    }
    TS_ITEMS(&a->batch, ts_span)->count++;
    ts_record_pack(record, &a->output->manifest.suites[record->suite], &a->batch);
    return true;
}

bool ts_import_record(void *importer, const ts_record *record, ts_error *error) {
    ts_importer *a = importer;
    if (!a->theirs->is_pytest) {
        return import_as_it_is(a, record, error);
    }
    ts_arena arena = {0};
    ts_record ours = ts_record_renumbered(record, a->theirs, &a->output->manifest, &arena);
    bool fine = import_as_it_is(a, &ours, error);
    ts_arena_free(&arena);
    return fine;
}

bool ts_import_finish(ts_importer *importer, bool fine, ts_error *error) {
    fine = fine && flush_batch(importer, error);
    ts_buffer_free(&importer->batch);
    return fine;
}

/* The journal's spans and the run's records are both in order, within a suite. */
typedef struct topping_up {
    ts_importer importer;
    ts_buffer held; /* of ts_span */
    int suite;      /* ours, of the record in hand */
    int64_t next;   /* the first of the spans that does not end before that record */
} topping_up;

static bool import_if_missing(void *context, const ts_record *record, ts_error *error) {
    topping_up *t = context;
    int suite = ts_same_suite(&t->importer.output->manifest, t->importer.theirs, record->suite);
    t->next = suite < t->suite ? 0 : t->next;
    t->suite = suite;
    for (; t->next < TS_LENGTH(&t->held, ts_span); t->next++) {
        const ts_span *span = &TS_ITEMS(&t->held, ts_span)[t->next];
        if (span->suite == suite && record->index < span->first + span->count) {
            return record->index >= span->first || ts_import_record(&t->importer, record, error);
        }
        if (span->suite > suite) {
            break;
        }
    }
    return ts_import_record(&t->importer, record, error);
}

bool ts_import_missing(ts_output *output, ts_store_reader *run, ts_error *error) {
    topping_up t = {ts_import_start(output, ts_store_manifest(run))};
    ts_journal_spans(output->journal, &t.held);
    bool fine =
        ts_import_finish(&t.importer, ts_store_walk(run, import_if_missing, &t, error), error);
    ts_buffer_free(&t.held);
    return fine;
}
