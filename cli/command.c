#include "cli/command.h"

#include "core/text.h"

#include <stdio.h>
#include <string.h>

bool ts_asks_for_json(int count, char **words) {
    for (int at = 0; at < count && strcmp(words[at], "--") != 0; at++) {
        if (strcmp(words[at], "--json") == 0) {
            return true;
        }
    }
    return false;
}

bool ts_command_parse(const ts_command *command, int count, char **words, ts_arena *arena,
                      ts_args *args, ts_error *error) {
    if (!ts_args_parse(command->name, command->flags, count, words, arena, args, error)) {
        if (command->unknown_flag_hint && ts_after(error->message, "unknown flag")) {
            ts_error cause = *error;
            ts_error_set(error, cause.fault, "%.1800s\n%s", cause.message,
                         command->unknown_flag_hint);
        }
        return false;
    }
    if (args->help) {
        return true;
    }
    if (args->operand_count > command->most_operands) {
        return ts_fail(error, TS_BAD_INPUT, "unexpected \"%s\"; usage: tolsweep %s %s",
                       args->operands[command->most_operands], command->name,
                       *command->operands ? command->operands : "[flags]");
    }
    if (args->operand_count < command->least_operands) {
        return ts_fail(error, TS_BAD_INPUT, "too few arguments; usage: tolsweep %s %s",
                       command->name, command->operands);
    }
    return true;
}

void ts_command_print_help(const ts_command *command) {
    printf("usage: tolsweep %s %s%s[flags]\n\n%s.\n\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    ts_flag_table table = ts_all_flags(command->flags);
    for (int i = 0; i < table.count; i++) {
        const ts_flag *flag = &table.rows[i];
        char letter[8] = "    ";
        if (flag->letter) {
            snprintf(letter, sizeof letter, "-%c, ", flag->letter);
        }
        char form[64];
        snprintf(form, sizeof form, "--%s %s", flag->name, flag->value ? flag->value : "");
        printf("  %s%-24s %s\n", letter, form, flag->help);
    }
    printf("\nexample:\n  %s\n", command->example);
}

void ts_give_json(const ts_args *args, json_t *members) {
    json_object_update_new(args->json, members);
}
