/* A journal keeps the added metrics in a trailer after each batch's last case, where release 0.1
 * passes over them. Each trailer names its own metrics, so one journal can hold batches of several
 * releases. Both functions take the `count` records that start at `at`. */
#ifndef TS_ANALYSIS_STORE_TRAILER_H
#define TS_ANALYSIS_STORE_TRAILER_H

#include "analysis/store/manifest.h"

/* Appends records from ts_record_pack as a journal stores them. False if they cannot be read. */
bool ts_trailer_gather(const char *at, const char *end, int64_t count, const ts_suite_info *suite,
                       ts_buffer *stored);

/* The reverse, for ts_record_unpack, up to the first record that cannot be read. A metric that the
 * batch lacks gets its absent value. The caller frees the buffer. */
ts_buffer ts_trailer_scatter(const char *at, const char *end, int64_t count,
                             const ts_suite_info *suite);

#endif
