#include "cli/man_page.h"

#include <stdio.h>

static const char closing[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nFine. That includes suspect and unjudged results, unless \\-\\-strict is given.\n"
    ".TP\n1\nA finding: a bug, crash, timeout or error, a broken rule, a flaky or vacuous "
    "tolerance, or a regression.\n"
    ".TP\n2\nBad usage or input.\n"
    ".TP\n3\nIt could not finish, measured nothing, or has too few cases.\n"
    ".SH ENVIRONMENT\n"
    ".TP\nTOLSWEEP_PYTHON\nThe interpreter of Python kernels; python3 by default.\n"
    ".TP\nTOLSWEEP_WORKER_MEMORY\nWhat one kernel's process may hold, such as 8GiB.\n"
    ".TP\nTOLSWEEP_ALLOW_MPS\n1 lets workers use cards that are shared through MPS.\n"
    ".TP\nTOLSWEEP_CARD_WORK\nThe fewest multiply-adds for which a card judges a case, or inf.\n"
    ".TP\nTOLSWEEP_GUARD_ALLOCATIONS\n0 leaves a Python kernel its library's own allocator.\n"
    ".TP\nTOLSWEEP_SIMD\nForces a vector path: portable, avx2 or avx512.\n"
    ".TP\nTOLSWEEP_CASE_FOLDER\nWhere the Python package's assert_correct saves a failing case.\n"
    ".TP\nNO_COLOR\nAny value turns colour off.\n"
    ".SH SEE ALSO\n"
    "The manual, in share/doc/tolsweep of the install.\n";

/* `\&` keeps a line that starts with a dot or a quote from being a request. */
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\' || *text == '\n' || *text == '\'') {
            fputs(*text == '-'    ? "\\-"
                  : *text == '\\' ? "\\e"
                  : *text == '\n' ? "\n\\&"
                                  : "\\(aq",
                  stdout);
        } else {
            putchar(*text);
        }
    }
}

static void print_flag(const ts_flag *flag) {
    fputs(".TP\n\\fB", stdout);
    if (flag->letter) {
        printf("\\-%c, ", flag->letter);
    }
    fputs("\\-\\-", stdout);
    print_text(flag->name);
    fputs("\\fR ", stdout);
    print_text(flag->value ? flag->value : "");
    putchar('\n');
    print_text(flag->help);
    putchar('\n');
}

static void print_command(const ts_command *command) {
    printf(".SS tolsweep %s ", command->name);
    print_text(command->operands);
    putchar('\n');
    print_text(command->summary);
    fputs(".\n", stdout);
    for (int i = 0; i < TS_MAX_FLAGS && command->flags[i].name; i++) {
        print_flag(&command->flags[i]);
    }
    fputs(".PP\n.EX\n", stdout);
    print_text(command->example);
    fputs("\n.EE\n", stdout);
}

void ts_print_man_page(const char *purpose, const ts_command *const *commands) {
    printf(".TH TOLSWEEP 1 \"\" \"tolsweep %s\"\n"
           ".SH NAME\ntolsweep \\- tell rounding from bugs, and choose test tolerances\n"
           ".SH SYNOPSIS\n.B tolsweep\n.I COMMAND\n[flags]\n"
           ".SH DESCRIPTION\n%s"
           "Every command takes \\-\\-help and \\-\\-json. Answers go to stdout, and progress to "
           "stderr.\n"
           ".SH COMMANDS\n",
           TS_VERSION, purpose);
    for (; *commands; commands++) {
        print_command(*commands);
    }
    fputs(closing, stdout);
}
