#include "sweep/startup.h"

#include "cases/config/draw.h"
#include "cases/footprint.h"
#include "core/kernel_name.h"
#include "core/memory_limit.h"
#include "core/simd.h"
#include "core/system.h"
#include "runner/check_saved.h"
#include "runner/runner.h"
#include "sweep/mpi/affinity.h"
#include "sweep/mpi/comm.h"
#include "sweep/mpi/dispatch.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum {
    DRAWS_FOR_MEMORY = 200
};

static bool read_config(const ts_startup_settings *settings, ts_arena *arena, ts_config *config,
                        ts_error *error) {
    if (!ts_config_load(settings->config_path, arena, config, error)) {
        return false;
    }
    config->seed = settings->has_seed ? settings->seed : config->seed;
    for (int i = 0; settings->cases > 0 && i < config->suite_count; i++) {
        ts_suite_set_cases(&config->suites[i], settings->cases);
    }
    return true;
}

/* Only rank 0 needs the file. */
static bool share_config(const ts_startup_settings *settings, ts_arena *arena, ts_config *config,
                         ts_error *error) {
    bool leads = ts_comm().rank == 0;
    if (!ts_comm_agree(!leads || read_config(settings, arena, config, error), error)) {
        return false;
    }
    ts_buffer text = {0};
    if (leads) {
        ts_buffer_print(&text, "%s", ts_config_text(config, arena));
    }
    ts_comm_broadcast(&text);
    bool fine =
        leads || ts_config_parse("rank 0's config", text.data, text.size, arena, config, error);
    ts_buffer_free(&text);
    return ts_comm_agree(fine, error);
}

static bool open_kernels(ts_startup *startup, ts_error *error) {
    for (int i = 0; i < startup->config.suite_count; i++) {
        const ts_suite *suite = &startup->config.suites[i];
        if (!ts_run_prepare(&startup->pool, &suite->kernel_set, error) ||
            !ts_suite_check_saved(suite, &startup->pool, error)) {
            return false;
        }
    }
    return true;
}

static bool weigh_sampled_cases(const ts_config *config, double *largest, ts_error *error) {
    for (int i = 0; i < config->suite_count; i++) {
        const ts_suite *suite = &config->suites[i];
        for (int64_t index = 0; suite->sample > 0 && index < ts_min(suite->cases, DRAWS_FOR_MEMORY);
             index++) {
            ts_case recipe = ts_draw_case(config, i, index);
            if (!ts_case_check_memory(&recipe, error)) {
                return ts_fail_in(error, "case %lld of suite \"%s\"", (long long)index,
                                  suite->name);
            }
            *largest = fmax(*largest, ts_case_memory(&recipe, suite->kernel_set.kernel_count));
        }
    }
    return true;
}

/* Every job of the node may hold a sampled case at once, and the system would then end one. */
static bool fit_jobs_to_memory(ts_startup *startup, bool jobs_were_asked, ts_error *error) {
    double largest = 0;
    if (!weigh_sampled_cases(&startup->config, &largest, error)) {
        return false;
    }
    if (largest == 0) {
        return true;
    }
    double total = (double)ts_memory_total();
    int ranks = ts_comm().local_size;
    int room = (int)fmin(startup->jobs, total / ranks / largest);
    if (room == 0 || (jobs_were_asked && room < startup->jobs)) {
        return ts_fail(
            error, TS_BAD_INPUT,
            "%d jobs with a case of %s each do not fit this node's %s; use fewer --jobs, or "
            "fewer ranks on a node",
            ranks * (jobs_were_asked ? startup->jobs : 1), ts_show_bytes(largest).text,
            ts_show_bytes(total).text);
    }
    startup->jobs = room;
    return true;
}

static const char *processor_name(const char *machine, ts_arena *arena) {
    const char *name = machine;
    FILE *info = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (info && name == machine && fgets(line, sizeof line, info)) {
        const char *colon = strstr(line, ": ");
        if (colon && strncmp(line, "model name", 10) == 0) {
            name = ts_arena_copy_text(arena, colon + 2, strcspn(colon + 2, "\n"));
        }
    }
    if (info) {
        fclose(info);
    }
    return name;
}

static void add_word(ts_buffer *words, const char *word) {
    ts_buffer_append(words, word, strlen(word) + 1);
}

/* Of pointers to ts_open_kernel. A custom op's reference counts, since it can be edited too. */
static ts_buffer all_open_kernels(const ts_pool *pool) {
    ts_buffer open = {0};
    for (; pool; pool = pool->references) {
        ts_buffer_append(&open, ts_buffer_text(&pool->kernels), pool->kernels.size);
    }
    return open;
}

static bool is_first_of_its_name(const ts_open_kernel *const *kernels, int64_t row) {
    for (int64_t i = 0; i < row; i++) {
        if (strcmp(kernels[i]->name, kernels[row]->name) == 0) {
            return false;
        }
    }
    return true;
}

static ts_origin origin_of_pool(const ts_pool *pool, ts_arena *arena) {
    ts_buffer open = all_open_kernels(pool);
    const ts_open_kernel *const *kernels = TS_ITEMS(&open, const ts_open_kernel *);
    int64_t count = TS_LENGTH(&open, void *);
    ts_origin origin = {.kernels = {1, TS_TAKE(arena, const char *, count + 1)},
                        .versions = {1, TS_TAKE(arena, const char *, count + 1)}};
    origin.kernels.items[0] = "reference";
    origin.versions.items[0] = TS_OWN_VERSION_PREFIX TS_VERSION;
    for (int64_t i = 0; i < count; i++) {
        const ts_kernel_facts *facts = &kernels[i]->facts;
        if (is_first_of_its_name(kernels, i)) {
            origin.kernels.items[origin.kernels.count++] = kernels[i]->name;
            origin.versions.items[origin.versions.count++] = facts->version;
        }
        origin.device = facts->card[0] ? facts->card : origin.device;
        origin.details = facts->card[0] ? facts->card_details : origin.details;
    }
    ts_buffer_free(&open);
    return origin;
}

/* Words that each end in a zero byte: the jobs, the host, the device and its details, and then each
 * kernel and its version. */
static void describe_rank(ts_startup *startup, const ts_origin *origin, ts_arena *arena,
                          ts_buffer *words) {
    struct utsname system = {0};
    uname(&system);
    const char *device = origin->device ? origin->device : processor_name(system.machine, arena);
    const char *details = origin->details ? origin->details : ts_simd_name(ts_simd_path);
    startup->here = ts_arena_format(arena, "%s (%s; %s)", system.nodename, device, details);
    add_word(words, ts_arena_format(arena, "%d", startup->jobs));
    add_word(words, system.nodename);
    add_word(words, device);
    add_word(words, details);
    for (int i = 0; i < origin->kernels.count; i++) {
        add_word(words, origin->kernels.items[i]);
        add_word(words, origin->versions.items[i]);
    }
}

static const char *take_word(const char **at) {
    const char *word = *at;
    *at += strlen(word) + 1;
    return word;
}

static int read_description(const ts_buffer *words, ts_arena *arena, ts_origin *origin) {
    const char *at = words->data;
    int jobs = (int)strtol(take_word(&at), NULL, 10);
    origin->host = take_word(&at);
    origin->device = take_word(&at);
    origin->details = take_word(&at);
    ts_buffer names = {0};
    ts_buffer versions = {0};
    int count = 0;
    for (; at < words->data + words->size; count++) {
        *TS_PUSH(&names, const char *) = take_word(&at);
        *TS_PUSH(&versions, const char *) = take_word(&at);
    }
    origin->kernels = (ts_words){count, ts_buffer_finish(&names, arena)};
    origin->versions = (ts_words){count, ts_buffer_finish(&versions, arena)};
    return jobs;
}

static void gather_origins(ts_startup *startup, const ts_origin *origin, ts_arena *arena) {
    ts_buffer mine = {0};
    describe_rank(startup, origin, arena, &mine);
    const ts_buffer *all = ts_comm_gather(&mine, arena);
    ts_buffer_free(&mine);
    int ranks = ts_comm().size;
    startup->origins = TS_ZEROS(arena, ts_origin, ranks);
    startup->first_job = TS_ZEROS(arena, int, ranks + 1);
    for (int rank = 0; all && rank < ranks; rank++) {
        int jobs = read_description(&all[rank], arena, &startup->origins[rank]);
        startup->first_job[rank + 1] = startup->first_job[rank] + jobs;
    }
}

static bool gather_code(ts_startup *startup, bool mixes_builds, ts_arena *arena, ts_error *error) {
    ts_code_list loaded = ts_code_log_read(&startup->code_log);
    ts_buffer mine = {0};
    ts_code_pack(loaded.items, loaded.count, &mine);
    const ts_buffer *all = ts_comm_gather(&mine, arena);
    ts_buffer_free(&mine);
    for (int rank = 0; all && rank < ts_comm().size; rank++) {
        ts_code_list theirs = {0};
        ts_code_unpack(all[rank].data, all[rank].size, &theirs, arena);
        const char *changes = mixes_builds ? NULL : ts_code_changes(&startup->code, &theirs, arena);
        if (changes) {
            return ts_fail(error, TS_BAD_INPUT,
                           "rank %d on %s has other code than rank 0: %s. Give every node the same "
                           "files and packages",
                           rank, startup->origins[rank].host, changes);
        }
        ts_code_add_all(&startup->code, &theirs, arena);
    }
    return true;
}

bool ts_startup_gather(ts_startup *startup, ts_origin mine, bool mixes_builds, ts_arena *arena,
                       ts_error *error) {
    gather_origins(startup, &mine, arena);
    return ts_comm_agree(gather_code(startup, mixes_builds, arena, error), error);
}

static bool log_again_in_pool(void *pool, const ts_code *code, ts_error *error) {
    return ts_pool_log_again(pool, code, error);
}

void ts_startup_close(ts_startup *startup) {
    ts_pool_close(&startup->pool);
    ts_code_log_close(&startup->code_log);
}

bool ts_startup_start(const ts_startup_settings *settings, ts_arena *arena, ts_startup *startup,
                      ts_error *error) {
    *startup = (ts_startup){.log_again = log_again_in_pool, .workers = &startup->pool};
    if (!share_config(settings, arena, &startup->config, error)) {
        return false;
    }
    if (!ts_comm_agree(ts_code_log_open(&startup->code_log, error), error)) {
        return false;
    }
    int cores = ts_claim_cores();
    startup->jobs = (int)(settings->jobs > 0 ? settings->jobs : ts_min(cores, TS_MAX_JOBS));
    startup->pool.settings = (ts_pool_settings){.device = settings->device,
                                                .local_rank = ts_comm().local_rank,
                                                .folder = startup->config.folder,
                                                .cancel = ts_drive_cancel_flag(),
                                                .code_log = startup->code_log.fd};
    if (!ts_comm_agree(fit_jobs_to_memory(startup, settings->jobs > 0, error) &&
                           open_kernels(startup, error),
                       error)) {
        return false;
    }
    return ts_startup_gather(startup, origin_of_pool(&startup->pool, arena), settings->mixes_builds,
                             arena, error);
}
