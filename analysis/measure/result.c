#include "analysis/measure/result.h"

const ts_term ts_verdicts[TS_VERDICT_COUNT] = {
    [TS_OK] = {"ok", "the error is what rounding makes"},
    [TS_SUSPECT] = {"suspect", "rounding could make this error, but rarely does"},
    [TS_BUG] = {"bug", "no rounding at the declared precision can make this"},
    [TS_UNJUDGED] = {"unjudged", "part of the output has no bound, so it is not checked"},
    [TS_CRASH] = {"crash", "the kernel ended its process"},
    [TS_TIMEOUT] = {"timeout", "the kernel did not return in time"},
    [TS_ERROR] = {"error", "the kernel reported a failure"},
    [TS_UNSUPPORTED] = {"unsupported", "the kernel declined the case"},
    [TS_IMPRECISE] = {"imprecise",
                      "the logic is right, but it rounds more often than a good fused kernel"},
};

const ts_term ts_reasons[TS_REASON_COUNT] = {
    [TS_NO_REASON] = {"", ""},
    [TS_PAST_BOUND] = {"past-bound", "an error exceeds the worst case of rounding"},
    [TS_MISPLACED_NONFINITE] = {"misplaced-nonfinite", "a NaN or infinity is out of place"},
    [TS_UNWRITTEN] = {"unwritten", "part of the output was never written"},
    [TS_WROTE_OUTSIDE] = {"wrote-outside", "the kernel wrote outside its output"},
    [TS_CHANGED_INPUT] = {"changed-input", "the kernel changed an input"},
    [TS_PAST_SIGMA] = {"past-sigma", "an error is larger than rounding usually makes"},
    [TS_BIASED] = {"biased", "the errors lean one way"},
    [TS_OUT_OF_RANGE] = {"out-of-range", "an intermediate can overflow in a correct kernel"},
    [TS_ILL_CONDITIONED] = {"ill-conditioned", "the declared precision cannot resolve the input"},
    [TS_NONFINITE_INPUT] = {"nonfinite-input", "correct kernels differ on this NaN or infinity"},
    [TS_NO_SCALE] = {"no-scale", "the op's reference refused the probes that estimate its scale"},
    [TS_FAR_OFF] = {"far-off",
                    "the output is far from the reference, and has no bound to blame it by"},
    [TS_STEPS_ROUNDED] = {"rounded-steps",
                          "steps are rounded to the storage dtype, as in eager PyTorch"},
    [TS_STATISTICS_ROUNDED] = {"rounded-statistics",
                               "a mean or an rstd is rounded to the storage dtype"},
    [TS_SUMS_ROUNDED] = {"rounded-sums",
                         "a sum, or a few partial sums, are rounded to the storage dtype"},
};

const char ts_sample_notice[] = "Their errors and rules are those of the sample, and outputs that "
                                "add over all rows were only checked for being written.";

const char ts_estimate_notice[] =
    "The error bound of this op is an estimate from its reference, and is not proven.";

bool ts_verdict_is_finding(ts_verdict verdict, bool strict) {
    if (verdict == TS_IMPRECISE || verdict == TS_SUSPECT || verdict == TS_UNJUDGED) {
        return strict;
    }
    return verdict != TS_OK && verdict != TS_UNSUPPORTED;
}

ts_verdict ts_verdict_worse(ts_verdict a, ts_verdict b) {
    static const int gravity[TS_VERDICT_COUNT] = {
        [TS_OK] = 0,       [TS_UNSUPPORTED] = 1, [TS_IMPRECISE] = 2,
        [TS_UNJUDGED] = 3, [TS_SUSPECT] = 4,     [TS_ERROR] = 5,
        [TS_TIMEOUT] = 6,  [TS_CRASH] = 7,       [TS_BUG] = 8};
    return gravity[b] > gravity[a] ? b : a;
}
