/* Helpers for Jansson: values for the things that JSON cannot hold as they are, and an object's
 * members by their type. A function that returns a json_t returns a new reference. */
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

/* A member of an object. One that is missing, or has another type, gives NULL or 0. */
const char *ts_json_text_at(const json_t *object, const char *key);
int64_t ts_json_integer_at(const json_t *object, const char *key);

/* The document on one line. It is freed. */
const char *ts_json_finish(json_t *document, ts_arena *arena);

#endif
