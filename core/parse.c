/* The parsers of text.h. */
#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct unit {
    const char *name;
    double size;
} unit;

typedef struct digits {
    char text[128];
} digits;

/* Drops underscores between digits, and the dot of YAML's .inf and .nan. */
static bool plain_digits(const char *text, digits *plain) {
    size_t length = 0;
    for (const char *at = text; *at; at++) {
        bool separator = *at == '_' && at > text && isdigit((unsigned char)at[-1]) &&
                         isdigit((unsigned char)at[1]);
        bool yaml_dot = strcasecmp(at, ".inf") == 0 || strcasecmp(at, ".nan") == 0;
        if (separator || yaml_dot) {
            continue;
        }
        if (length + 1 == sizeof plain->text || isspace((unsigned char)*at)) {
            return false;
        }
        plain->text[length++] = *at;
    }
    plain->text[length] = '\0';
    return length > 0;
}

bool ts_parse_real(const char *text, double *value, ts_error *error) {
    digits plain;
    if (plain_digits(text, &plain)) {
        char *end;
        errno = 0;
        *value = strtod(plain.text, &end);
        if (*end == '\0' && errno == ERANGE && (isinf(*value) || *value == 0)) {
            return ts_fail(error, TS_BAD_INPUT, "%s is outside the range of fp64", text);
        }
        if (*end == '\0') {
            return true;
        }
    }
    return ts_fail(error, TS_BAD_INPUT, "expected a number, not \"%.200s\"", text);
}

bool ts_parse_integer(const char *text, int64_t low, int64_t high, int64_t *value,
                      ts_error *error) {
    double real;
    if (!ts_parse_real(text, &real, error) || real != floor(real)) {
        return ts_fail(error, TS_BAD_INPUT, "expected a whole number, not \"%.200s\"", text);
    }
    /* Beyond 2^53 a double may not be the number that was written. */
    low = ts_max(low, -(1LL << 53) + 1);
    high = ts_min(high, (1LL << 53) - 1);
    if (real < (double)low) {
        return ts_fail(error, TS_BAD_INPUT, "%s is too small; the least is %" PRId64, text, low);
    }
    if (real > (double)high) {
        return ts_fail(error, TS_BAD_INPUT, "%s is too large; the most is %" PRId64, text, high);
    }
    *value = (int64_t)real;
    return true;
}

bool ts_parse_seed(const char *text, uint64_t *seed, ts_error *error) {
    digits plain;
    if (plain_digits(text, &plain) && isdigit((unsigned char)plain.text[0])) {
        char *end;
        errno = 0;
        *seed = strtoull(plain.text, &end, strncasecmp(plain.text, "0x", 2) == 0 ? 16 : 10);
        if (*end == '\0' && errno == 0) {
            return true;
        }
    }
    int64_t whole;
    if (!ts_parse_integer(text, 0, INT64_MAX, &whole, error)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected a whole number from 0 to 2^64 - 1, not \"%.200s\"", text);
    }
    *seed = (uint64_t)whole;
    return true;
}

bool ts_parse_flag(const char *text, bool *value, ts_error *error) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    int index;
    if (!ts_parse_name("flag", text, TS_ALL_NAMES(words), &index, error)) {
        return ts_fail(error, TS_BAD_INPUT, "expected true or false, not \"%.200s\"", text);
    }
    *value = index % 2 == 1;
    return true;
}

/* Reads one number and its unit, and moves *text past them. NAN when either is missing. */
static double read_quantity(const char **text, const unit *units, int count) {
    if (!isdigit((unsigned char)**text) && **text != '.') {
        return NAN;
    }
    char *end;
    double number = strtod(*text, &end);
    if (end == *text) {
        return NAN;
    }
    end += strspn(end, " ");
    size_t length = 0;
    while (isalpha((unsigned char)end[length])) {
        length++;
    }
    *text = end + length + strspn(end + length, " ");
    for (int i = 0; i < count; i++) {
        if (strlen(units[i].name) == length && strncasecmp(end, units[i].name, length) == 0) {
            return length == 0 && **text ? NAN : number * units[i].size;
        }
    }
    return NAN;
}

bool ts_parse_duration(const char *text, double *seconds, ts_error *error) {
    static const unit units[] = {{"", 1},   {"ms", 1e-3}, {"s", 1},    {"sec", 1},
                                 {"m", 60}, {"min", 60},  {"h", 3600}, {"d", 86400}};
    *seconds = 0;
    for (const char *at = text; *at && !isnan(*seconds);) {
        *seconds += read_quantity(&at, units, TS_COUNT(units));
    }
    if (!(*seconds > 0 && *seconds < 1e9)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected a time above zero, such as 0.5s, 10m or 2h, not \"%.200s\"", text);
    }
    return true;
}

bool ts_parse_bytes(const char *text, int64_t *bytes, ts_error *error) {
    static const unit units[] = {{"", 1},        {"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                                 {"gb", 1e9},    {"tb", 1e12},    {"k", 0x1p10},   {"m", 0x1p20},
                                 {"g", 0x1p30},  {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30},
                                 {"tib", 0x1p40}};
    digits plain;
    const char *at = plain_digits(text, &plain) ? plain.text : text;
    double size = read_quantity(&at, units, TS_COUNT(units));
    if (*at || !(size >= 1 && size < 0x1p53)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected a size, such as 500MB or 2GiB, not \"%.200s\"", text);
    }
    *bytes = (int64_t)size;
    return true;
}
