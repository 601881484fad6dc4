#include "kernels/worker/serve.h"

#include "core/code_list.h"
#include "core/kernel_name.h"
#include "core/system.h"
#include "core/text.h"
#include "kernels/worker/batch.h"
#include "kernels/worker/loaded_code.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct worker {
    ts_open_fn *open;
    ts_log_again_fn *log_again;
    ts_arena kernels; /* lasts as long as they do */
    ts_arena scratch;
    ts_buffer slots; /* of pointers, since calls point into a slot */
    char *region;
    size_t region_size;
} worker;

static ts_progress *progress; /* while a batch runs */

static bool reply(const void *data, size_t size, ts_error *error) {
    return ts_write_all(TS_WORKER_SOCKET, data, size) ||
           ts_fail_errno(error, TS_SYSTEM, "cannot answer tolsweep");
}

static bool read_names(ts_open_request *names, ts_error *error) {
    return ts_read_all(TS_WORKER_SOCKET, names, sizeof *names) ||
           ts_fail(error, TS_SYSTEM, "a request was cut short");
}

static void describe_params(const ts_kernel *kernel, ts_kernel_facts *facts) {
    snprintf(facts->taken_params, sizeof facts->taken_params, "%s",
             kernel->taken_params ? kernel->taken_params : "");
    snprintf(facts->needed_params, sizeof facts->needed_params, "%s",
             kernel->needed_params ? kernel->needed_params : "");
    snprintf(facts->taken_extras, sizeof facts->taken_extras, "%s",
             kernel->taken_extras ? kernel->taken_extras : "");
}

static bool open_kernel(worker *w, ts_error *error) {
    ts_slot *slot = TS_ZEROS(&w->kernels, ts_slot, 1);
    if (!read_names(&slot->names, error)) {
        return false;
    }
    ts_open_reply answer;
    memset(&answer, 0, sizeof answer);
    answer.slot = -1;
    if (slot->names.logs_code) {
        ts_start_logging_code(slot->names.kernel);
    }
    if (ts_batch_prepare(slot->names.device, slot->names.local_rank, &answer.error) &&
        w->open(&slot->names, &w->kernels, &slot->kernel, &answer.error)) {
        answer.slot = (int32_t)TS_LENGTH(&w->slots, void *);
        *TS_PUSH(&w->slots, void *) = slot;
        answer.facts.device = slot->kernel.device;
        ts_batch_describe_card(&answer.facts);
        answer.facts.precision = slot->kernel.precision;
        answer.facts.lacked_inputs = slot->kernel.lacked_inputs;
        answer.facts.lacked_options = slot->kernel.lacked_options;
        describe_params(&slot->kernel, &answer.facts);
        snprintf(answer.facts.version, sizeof answer.facts.version, "%s",
                 slot->kernel.version ? slot->kernel.version : TS_OWN_VERSION_PREFIX TS_VERSION);
    }
    ts_log_libraries(true);
    return reply(&answer, sizeof answer, error);
}

static bool log_again(const worker *w, ts_error *error) {
    ts_code_request code;
    if (!ts_read_all(TS_WORKER_SOCKET, &code, sizeof code)) {
        return ts_fail(error, TS_SYSTEM, "a request was cut short");
    }
    if (ts_after(code.name, TS_CODE_FILE) || ts_after(code.name, TS_CODE_LIBRARY)) {
        ts_log_code(code.name, code.path, NULL);
    } else if (w->log_again) {
        w->log_again(code.name, code.path);
    }
    return reply("", 1, error);
}

static bool list_kernels(worker *w, ts_error *error) {
    ts_open_request names;
    if (!read_names(&names, error)) {
        return false;
    }
    ts_buffer entries = {0};
    ts_buffer text = {0};
    ts_kernel_list(names.op, &w->scratch, &entries);
    for (int64_t i = 0; i < TS_LENGTH(&entries, ts_kernel_entry); i++) {
        const ts_kernel_entry *entry = &TS_ITEMS(&entries, ts_kernel_entry)[i];
        ts_buffer_append(&text, entry->name, strlen(entry->name) + 1);
        ts_buffer_append(&text, entry->description, strlen(entry->description) + 1);
    }
    uint64_t size = text.size;
    bool sent = reply(&size, sizeof size, error) && reply(text.data, text.size, error);
    ts_buffer_free(&entries);
    ts_buffer_free(&text);
    return sent;
}

static bool map_region(worker *w, size_t size, ts_error *error) {
    if (w->region && size == w->region_size) {
        return true;
    }
    if (w->region) {
        ts_batch_release_region();
        munmap(w->region, w->region_size);
    }
    w->region = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, TS_WORKER_REGION, 0);
    w->region_size = size;
    return w->region != MAP_FAILED || ts_fail_errno(error, TS_SYSTEM, "cannot map the tensors");
}

static bool run_calls(worker *w, const ts_request *request, ts_error *error) {
    if (request->slot < 0 || request->slot >= TS_LENGTH(&w->slots, void *)) {
        return ts_fail(error, TS_INTERNAL, "no kernel is open in slot %d", request->slot);
    }
    if (!map_region(w, request->region_size, error)) {
        return false;
    }
    progress = (ts_progress *)w->region;
    ts_batch_run(TS_ITEMS(&w->slots, void *)[request->slot], request, w->region, &w->scratch);
    progress = NULL;
    ts_log_libraries(false);
    return reply("", 1, error);
}

static bool serve(worker *w, const ts_request *request, ts_error *error) {
    switch (request->kind) {
    case TS_REQUEST_OPEN:
        return open_kernel(w, error);
    case TS_REQUEST_LIST:
        return list_kernels(w, error);
    case TS_REQUEST_LOG_AGAIN:
        return log_again(w, error);
    default:
        return run_calls(w, request, error);
    }
}

void ts_worker_set_compiling(bool compiling) {
    if (progress) {
        atomic_store(&progress->compiling, compiling);
    }
}

static void suit_process_to_kernels(void) {
    /* Crashes are results here, and thousands of them must not fill the disk. A limit of 0 would
     * still let Linux pipe the dump to apport or systemd. One of 1 stops that too. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    /* A scheduler sends this to every process of a job. It is meant for the driver. */
    signal(SIGUSR1, SIG_IGN);
    /* What a kernel printed should appear even if it then crashes. */
    setvbuf(stdout, NULL, _IONBF, 0);
    /* Each call allocates what the last one freed, and fresh pages would halve its speed. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    /* If memory runs out, the system should end a worker, and not the judge or a bystander. */
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        ts_write_all(fd, "1000", 4);
        close(fd);
    }
}

bool ts_worker_serve(ts_open_fn *open, ts_log_again_fn *log_again_in_python, ts_error *error) {
    /* A kernel's children must not keep the socket open, or a crash would look like a hang. */
    if (fcntl(TS_WORKER_SOCKET, F_SETFD, FD_CLOEXEC) != 0 ||
        fcntl(TS_WORKER_REGION, F_SETFD, FD_CLOEXEC) != 0) {
        return ts_fail(error, TS_BAD_INPUT, "only tolsweep starts this program");
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    suit_process_to_kernels();
    worker w = {open, log_again_in_python};
    ts_request request;
    bool fine = true;
    while (fine && ts_read_all(TS_WORKER_SOCKET, &request, sizeof request)) {
        fine = serve(&w, &request, error);
    }
    ts_buffer_free(&w.slots);
    ts_arena_free(&w.kernels);
    ts_arena_free(&w.scratch);
    return fine;
}
