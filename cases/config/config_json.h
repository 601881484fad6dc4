/* The keys of a suite that a manifest also describes, as ts_config_text writes them. */
#ifndef TS_CASES_CONFIG_CONFIG_JSON_H
#define TS_CASES_CONFIG_CONFIG_JSON_H

#include "cases/config/config.h"
#include "core/json.h"

/* Each returns a new reference, or NULL if the suite states none. */
json_t *ts_suite_shapes_json(const ts_suite *suite, ts_arena *arena);
json_t *ts_suite_inputs_json(const ts_suite *suite, ts_arena *arena);

#endif
