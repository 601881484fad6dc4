/* A kernel's tuning parameters, such as its block size. They choose how it computes, and never
 * what. A setting gives each a value, and is one line of text: "BLOCK_M=64 num_warps=4". */
#ifndef TS_CORE_PARAMS_H
#define TS_CORE_PARAMS_H

#include "core/text.h"

enum {
    TS_MAX_PARAMS = 16,
    TS_PARAM_WORD = 48,    /* room for a name, or a value */
    TS_SETTING_TEXT = 256, /* and for a whole setting */
    TS_MAX_SETTINGS = 4096 /* in one suite */
};

/* It holds no pointer, so a case can carry it between ranks. Zero-initialise one for none. */
typedef struct ts_setting {
    char text[TS_SETTING_TEXT];
} ts_setting;

typedef struct ts_param_text {
    char name[TS_PARAM_WORD];
    char value[TS_PARAM_WORD];
} ts_param_text;

/* Adds a parameter, or gives it another value. Refuses a name that Python could not take, and a
 * value that would need quoting. */
bool ts_setting_set(ts_setting *setting, const char *name, const char *value, ts_error *error);

/* Reads the parameter at `*at` in a setting's text, and steps past it. False at the end. */
bool ts_setting_next(const char **at, ts_param_text *param);

/* False if the setting lacks the name. */
bool ts_setting_find(const char *setting, const char *name, ts_param_text *param);

/* Whether every value of `part` is also the setting's. */
bool ts_setting_includes(const char *setting, const char *part);

/* The part of a setting in which another agrees with it. */
ts_setting ts_setting_shared(const char *setting, const char *other);

/* 1 and 0 for true and false, and NAN for any other word that is no number. */
double ts_param_number(const char *value);

#endif
