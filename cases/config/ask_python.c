#include "cases/config/ask_python.h"

#include "core/child.h"
#include "core/system.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ANSWER = 3
};

/* What the user's code prints must not mix with a command's own answer. */
static int spawn(const char *const *command, const char *folder, int pipe, pid_t *pid) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addchdir_np(&files, folder);
    posix_spawn_file_actions_adddup2(&files, pipe, ANSWER);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, ANSWER + 1);
    ts_arena arena = {0};
    int failure = posix_spawnp(pid, command[0], &files, NULL, (char *const *)command,
                               ts_child_environment(&arena));
    ts_arena_free(&arena);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static bool run(const char *const *command, const char *folder, json_t **answer, ts_error *error) {
    int ends[2];
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot make a pipe");
    }
    int failure = spawn(command, folder, ends[1], &pid);
    close(ends[1]);
    *answer = failure == 0 ? json_loadfd(ends[0], JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    close(ends[0]);
    if (failure != 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s cannot be started in %s (%s); set TOLSWEEP_PYTHON to a Python "
                       "interpreter",
                       command[0], folder, strerror(failure));
    }
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
    }
    return *answer || ts_fail(error, TS_BAD_INPUT,
                              "%s ended while it ran the suite's functions; PYTHONFAULTHANDLER=1 "
                              "shows where",
                              command[0]);
}

bool ts_ask_python(const char *script, const char *folder, const char *request, json_t **answer,
                   ts_error *error) {
    ts_arena arena = {0};
    const char *command[] = {ts_python_interpreter(&arena), ts_own_file(&arena, script), request,
                             NULL};
    *answer = NULL;
    bool ran = run(command, folder, answer, error);
    ts_arena_free(&arena);
    const char *refusal = ts_json_text_at(*answer, "error");
    return ran && (!refusal || ts_fail(error, TS_BAD_INPUT, "%s", refusal));
}
