#include "fuzz/search/corpus.h"

enum {
    PATIENCE = 200 /* children without a real gain, after which a family is given up */
};

static const double REAL_GAIN = 1.05;
static const double NEAREST_CHANCE = 0.6;

static double promise_of(const ts_near_miss *entry) {
    return entry->stalled < PATIENCE ? entry->margin : 0;
}

static ts_near_miss *weakest(ts_corpus *corpus) {
    ts_near_miss *found = &corpus->entries[0];
    for (int i = 1; i < TS_CORPUS_SIZE; i++) {
        found = promise_of(&corpus->entries[i]) < promise_of(found) ? &corpus->entries[i] : found;
    }
    return found;
}

static ts_near_miss *find_family(ts_corpus *corpus, uint64_t family) {
    for (int i = 0; i < TS_CORPUS_SIZE; i++) {
        if (corpus->entries[i].margin > 0 && corpus->entries[i].family == family) {
            return &corpus->entries[i];
        }
    }
    return NULL;
}

void ts_corpus_offer(ts_corpus *corpus, const ts_fuzz_case *fuzz_case, double margin,
                     uint64_t family) {
    ts_near_miss *place = weakest(corpus);
    if (margin > promise_of(place)) {
        *place = (ts_near_miss){*fuzz_case, margin, family, .is_new = true};
    }
}

const ts_near_miss *ts_corpus_pick(const ts_corpus *corpus, ts_random *random) {
    const ts_near_miss *chosen = NULL;
    unsigned passed = 0;
    do {
        int next = -1;
        for (int i = 0; i < TS_CORPUS_SIZE; i++) {
            double best = next < 0 ? 0 : promise_of(&corpus->entries[next]);
            next = !(passed >> i & 1) && promise_of(&corpus->entries[i]) > best ? i : next;
        }
        if (next < 0) {
            break;
        }
        chosen = &corpus->entries[next];
        passed |= 1U << next;
    } while (!ts_random_chance(random, NEAREST_CHANCE));
    return chosen;
}

void ts_corpus_credit(ts_corpus *corpus, uint64_t family, const ts_fuzz_case *child,
                      double margin) {
    ts_near_miss *entry = find_family(corpus, family);
    if (!entry) {
        return;
    }
    entry->stalled = margin > entry->margin * REAL_GAIN ? 0 : entry->stalled + 1;
    if (margin > entry->margin) {
        entry->fuzz_case = *child;
        entry->margin = margin;
    }
}

void ts_corpus_merge(ts_corpus *corpus, const ts_corpus *copy) {
    for (int i = 0; i < TS_CORPUS_SIZE; i++) {
        const ts_near_miss *theirs = &copy->entries[i];
        ts_near_miss *ours = find_family(corpus, theirs->family);
        if (ours && theirs->margin > ours->margin) {
            *ours = *theirs;
        } else if (ours && theirs->margin == ours->margin) {
            ours->stalled = ts_max(ours->stalled, theirs->stalled);
        }
    }
    for (int i = 0; i < TS_CORPUS_SIZE; i++) {
        const ts_near_miss *theirs = &copy->entries[i];
        ts_near_miss *place = weakest(corpus);
        if (theirs->is_new && promise_of(theirs) > promise_of(place)) {
            *place = *theirs;
            place->is_new = false;
        }
    }
}

void ts_corpus_bind(ts_corpus *corpus, const ts_op *op) {
    for (int i = 0; i < TS_CORPUS_SIZE; i++) {
        corpus->entries[i].fuzz_case.recipe.spec.op = op;
    }
}
