#include "core/params.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool is_word(const char *text, const char *other_characters) {
    size_t length = 0;
    while (text[length] &&
           (isalnum((unsigned char)text[length]) || strchr(other_characters, text[length]))) {
        length++;
    }
    return length > 0 && length < TS_PARAM_WORD && !text[length];
}

static bool append(ts_setting *setting, const char *name, const char *value) {
    size_t used = strlen(setting->text);
    size_t room = sizeof setting->text - used;
    return (size_t)snprintf(setting->text + used, room, "%s%s=%s", used ? " " : "", name, value) <
           room;
}

/* Python writes True, and YAML true. */
static const char *in_one_spelling(const char *value) {
    if (strcasecmp(value, "true") == 0) {
        return "true";
    }
    return strcasecmp(value, "false") == 0 ? "false" : value;
}

bool ts_setting_set(ts_setting *setting, const char *name, const char *value, ts_error *error) {
    if (!is_word(name, "_") || isdigit((unsigned char)name[0])) {
        return ts_fail(error, TS_BAD_INPUT,
                       "parameter \"%.60s\": a name is an identifier of under %d characters", name,
                       TS_PARAM_WORD);
    }
    if (!is_word(value, "_.+-")) {
        return ts_fail(error, TS_BAD_INPUT,
                       "parameter %s: expected a number, true, false or one word of under %d "
                       "characters, not \"%.60s\"",
                       name, TS_PARAM_WORD, value);
    }
    ts_setting changed = {0};
    ts_param_text old;
    bool fits = true;
    int count = 1;
    for (const char *at = setting->text; ts_setting_next(&at, &old);) {
        if (strcmp(old.name, name) != 0) {
            fits = append(&changed, old.name, old.value) && fits;
            count++;
        }
    }
    if (!fits || count > TS_MAX_PARAMS || !append(&changed, name, in_one_spelling(value))) {
        return ts_fail(error, TS_BAD_INPUT,
                       "parameter %s is one too many: a setting has at most %d, in %d characters",
                       name, TS_MAX_PARAMS, TS_SETTING_TEXT - 1);
    }
    *setting = changed;
    return true;
}

static void take_word(const char **at, const char *ends, char *word) {
    size_t length = strcspn(*at, ends);
    snprintf(word, TS_PARAM_WORD, "%.*s", (int)length, *at);
    *at += length + ((*at)[length] != '\0');
}

bool ts_setting_next(const char **at, ts_param_text *param) {
    if (!**at) {
        return false;
    }
    take_word(at, "= ", param->name);
    take_word(at, " ", param->value);
    return true;
}

bool ts_setting_find(const char *setting, const char *name, ts_param_text *param) {
    while (ts_setting_next(&setting, param)) {
        if (strcmp(param->name, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool has(const char *setting, const ts_param_text *param) {
    ts_param_text own;
    return ts_setting_find(setting, param->name, &own) && strcmp(own.value, param->value) == 0;
}

bool ts_setting_includes(const char *setting, const char *part) {
    for (ts_param_text param; ts_setting_next(&part, &param);) {
        if (!has(setting, &param)) {
            return false;
        }
    }
    return true;
}

ts_setting ts_setting_shared(const char *setting, const char *other) {
    ts_setting shared = {0};
    for (ts_param_text param; ts_setting_next(&setting, &param);) {
        if (has(other, &param)) {
            append(&shared, param.name, param.value);
        }
    }
    return shared;
}

double ts_param_number(const char *value) {
    if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
        return value[0] == 't';
    }
    double number;
    ts_error is_a_word;
    return ts_parse_real(value, &number, &is_a_word) ? number : NAN;
}
