/* A few near misses to climb from. Each is the best so far of one family: a fresh draw and its
 * descendants. A family that stops gaining is given up, and a fresh draw takes its place. */
#ifndef TS_FUZZ_SEARCH_CORPUS_H
#define TS_FUZZ_SEARCH_CORPUS_H

#include "core/random.h"
#include "fuzz/search/candidate.h"

enum {
    TS_CORPUS_SIZE = 8
};

typedef struct ts_near_miss {
    ts_fuzz_case fuzz_case;
    double margin; /* 0 for an empty place */
    uint64_t family;
    int64_t stalled; /* children since the last real gain */
    bool is_new;     /* born in this round, so rank 0 has not seen it */
} ts_near_miss;

/* Zero-initialise one to start. */
typedef struct ts_corpus {
    ts_near_miss entries[TS_CORPUS_SIZE];
} ts_corpus;

/* Takes the place of the weakest family, if its margin is higher. */
void ts_corpus_offer(ts_corpus *corpus, const ts_fuzz_case *fuzz_case, double margin,
                     uint64_t family);

/* A parent, most often the one with the highest margin; NULL if no family is left. */
const ts_near_miss *ts_corpus_pick(const ts_corpus *corpus, ts_random *random);

void ts_corpus_credit(ts_corpus *corpus, uint64_t family, const ts_fuzz_case *child, double margin);

/* Adds what one round did with its copy of the corpus. This is how ranks share good cases. */
void ts_corpus_merge(ts_corpus *corpus, const ts_corpus *copy);

void ts_corpus_bind(ts_corpus *corpus, const ts_op *op);

#endif
