/* Readers for the keys of a suite that describe its space of cases. Private to reading configs. */
#ifndef TS_CASES_CONFIG_READ_SPACE_H
#define TS_CASES_CONFIG_READ_SPACE_H

#include "cases/config/config.h"
#include "core/yaml_tree.h"

typedef struct ts_suite_reader {
    ts_suite *suite; /* its op is set */
    ts_arena *arena;
    ts_error *error;
    const ts_config *config; /* its folder and its ops are set */
} ts_suite_reader;

bool ts_read_dtype(const ts_suite_reader *r, const ts_node *node);
bool ts_read_dtypes(const ts_suite_reader *r, const ts_node *node);
bool ts_read_shape(const ts_suite_reader *r, const ts_node *node);
bool ts_read_options(const ts_suite_reader *r, const ts_node *node);
bool ts_read_inputs(const ts_suite_reader *r, const ts_node *node);
bool ts_read_layout(const ts_suite_reader *r, const ts_node *node);
bool ts_read_params(const ts_suite_reader *r, const ts_node *node); /* params.c */

/* Fails unless the node is one value, or a list that is not empty. */
bool ts_expect_choices(const ts_node *node, const char *what, ts_error *error);

/* Splits "2..32" at its dots. Any other text is both its own ends. */
void ts_split_range(const char *text, ts_arena *arena, const char **low, const char **high);

#endif
