/* How large a wrong value's error is, and so how grave a failure is. The size keeps a gross fault
 * from being taken for a known rounding, and from shrinking into one. */
#ifndef TS_FUZZ_SEARCH_SEVERITY_H
#define TS_FUZZ_SEARCH_SEVERITY_H

#include "fuzz/search/signature.h"

/* One error is clearly larger than another when it is this many times as large. */
#define TS_CLEARLY_LARGER 4.0

/* The size of the error in an output that is a `bug`, from 0 to 1. It is the largest error as a
 * share of the output's largest value, and 1 for a misplaced NaN or an unwritten element. An error
 * that is large only because cancellation magnifies a rounding counts as that rounding. */
double ts_error_size(const ts_trial *trial, const ts_result *result, ts_arena *arena);

/* The size of one rounding in a case of this dtype. */
double ts_rounding_size(ts_dtype dtype);

/* Errors past a certain size are all simply wrong, and none of them is larger than another. */
double ts_comparable_size(double size);

bool ts_is_gross(double size);
bool ts_is_clearly_larger(double size, double other);

/* Whether the gap is wide enough to suggest two faults. Between errors that are both tiny, it must
 * be wider than one fault's usually vary. */
bool ts_is_far_larger(double size, double other);

/* Whether a failure is of another sort than `other`, or has a clearly larger error. */
bool ts_signature_goes_beyond(const ts_signature *signature, const ts_signature *other);

/* Higher for a graver failure: a stray write, a crash, a hang, and then wrong values by their size.
 * An exception ranks under a gross error, and a broken rule is last. */
double ts_severity(const ts_signature *signature);

#endif
