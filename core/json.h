/* Jansson values for the things that JSON cannot hold as they are. Each returns a new reference. */
#ifndef TS_CORE_JSON_H
#define TS_CORE_JSON_H

#include "core/memory.h"

#include <jansson.h>

/* null for NaN and the infinities. */
json_t *ts_json_real(double value);

/* "nan", "inf" or "-inf" for those, since which of them a tensor's element holds is the point. */
json_t *ts_json_element(double value);

/* null for NULL. Bytes that are not UTF-8 are replaced. */
json_t *ts_json_text(const char *text);

/* The document on one line. It is freed. */
const char *ts_json_finish(json_t *document, ts_arena *arena);

#endif
