/* A launch: sharing its clusters among host threads.
 *
 * A worker runs one cluster to its end, then claims the next. When all of its clusters seem to be waiting
 * for another, it takes on one more beside them, up to what the device holds at once. */
#include "sim/exec/machine.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

enum {
    MAX_HELPERS = 255,
    /* Below this much work, starting threads costs more than it saves. */
    INSTRUCTIONS_BEFORE_HELP = 5000,
    SHARED_GRANULE = 128,
    MAX_SHARED_BYTES = 1 << SHARED_RANK_SHIFT,
    ARGUMENT_SLACK = 256,
};

struct crew {
    pthread_t threads[MAX_HELPERS];
    unsigned count;
    bool is_called;
};

static void *help(void *grid);

static unsigned thread_limit(const struct exec_device *device)
{
    cpu_set_t cores;
    if (device->threads)
        return device->threads;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

/* A thread that cannot be started only makes the launch slower. */
static void call_crew(struct crew *crew, struct grid *grid)
{
    crew->is_called = true;
    uint64_t claimed = atomic_load(&grid->next_cluster);
    if (claimed >= grid->cluster_count)
        return;
    unsigned limit = thread_limit(grid->device) - 1;

    /* The program's signals must not be handled on our threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (crew->count < limit && crew->count < MAX_HELPERS && crew->count < grid->cluster_count - claimed &&
           pthread_create(&crew->threads[crew->count], NULL, help, grid) == 0)
        crew->count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool claim_cluster(struct worker *worker)
{
    struct grid *grid = worker->grid;
    uint64_t resident = grid->resident_clusters;
    do
        if (resident >= grid->resident_limit || grid->next_cluster >= grid->cluster_count)
            return false;
    while (!atomic_compare_exchange_weak(&grid->resident_clusters, &resident, resident + 1));
    uint64_t number = atomic_fetch_add(&grid->next_cluster, 1);
    if (number >= grid->cluster_count)
        return false;
    cluster_start(worker, number);
    return true;
}

static void stop_if_cancelled(struct worker *worker)
{
    const atomic_bool *cancel = worker->grid->launch->cancel;
    if (cancel && atomic_load(cancel))
        fault_worker(worker, EXEC_CANCELLED, "cancelled");
}

/* What the worker's clusters showed in a round. */
struct strains {
    enum strain least, most;
};

static struct strains run_residents(struct worker *worker)
{
    struct strains strains = {STRAIN_LIMIT, STRAIN_NONE};
    for (struct cluster **place = &worker->resident, *cluster; (cluster = *place);) {
        worker->strain = STRAIN_NONE;
        worker->polled_global = worker->host_may_answer = false;
        if (cluster_run_round(worker, cluster)) {
            place = &cluster->next;
        } else {
            *place = cluster->next;
            cluster->next = worker->spare;
            worker->spare = cluster;
            worker->resident_count--;
            worker->grid->resident_clusters--;
        }
        /* A loop with a barrier in it polls without ever using up a turn. */
        if (worker->polled_global && worker->strain == STRAIN_NONE)
            worker->strain = STRAIN_LOOPING;
        strains.least = worker->strain < strains.least ? worker->strain : strains.least;
        strains.most = worker->strain > strains.most ? worker->strain : strains.most;
    }
    return strains;
}

/* Short turns show no strain, so here a cluster is added when there is polling and none finishes. */
static void run_shuffled_clusters(struct worker *worker)
{
    shuffle_start(worker);
    for (unsigned strain = 0;;) {
        stop_if_cancelled(worker);
        while (shuffle_wants_cluster(worker) && claim_cluster(worker))
            strain = 0;
        uint32_t count = worker->resident_count;
        if (!count)
            return;
        strain += run_residents(worker).most ? STRAIN_POLLING : 0;
        if (strain >= STRAIN_LIMIT) {
            sched_yield();
            claim_cluster(worker);
        }
        if (strain >= STRAIN_LIMIT || worker->resident_count < count)
            strain = 0;
    }
}

static void run_clusters(struct worker *worker, struct crew *crew)
{
    struct grid *grid = worker->grid;
    const struct exec_launch *launch = grid->launch;
    for (unsigned strain = 0; !atomic_load(&grid->failed);) {
        stop_if_cancelled(worker);
        if (crew && !crew->is_called && worker->instructions >= INSTRUCTIONS_BEFORE_HELP)
            call_crew(crew, grid);
        if (!worker->resident) {
            if (!claim_cluster(worker))
                return;
            strain = 0;
        }
        strain += run_residents(worker).least;
        if (strain >= (launch->cooperative ? STRAIN_SPINNING : STRAIN_LIMIT)) {
            sched_yield();
            claim_cluster(worker);
            strain = 0;
        }
    }
}

static void run_until_fault(struct worker *worker, struct crew *crew)
{
    if (setjmp(worker->escape))
        return;
    if (worker->grid->launch->seed)
        run_shuffled_clusters(worker);
    else
        run_clusters(worker, crew);
}

static void work(struct grid *grid, struct crew *crew)
{
    struct worker worker = {.grid = grid};
    run_until_fault(&worker, crew);
    atomic_fetch_add(&grid->instructions, worker.instructions);
    cluster_free_all(&worker);
    frame_free_all(&worker);
}

static void *help(void *grid)
{
    fesetenv(FE_DFL_ENV);
    work(grid, NULL);
    return NULL;
}

/* False for a shape that no device could run. */
static bool measure(struct grid *grid)
{
    const struct exec_launch *launch = grid->launch;
    const uint32_t *cluster = launch->cluster[0] ? launch->cluster : launch->kernel->info.required_cluster;
    uint64_t threads = 1, blocks = 1;
    grid->cluster_count = 1;
    for (int axis = 0; axis < 3; axis++) {
        grid->cluster_shape[axis] = cluster[axis] ? cluster[axis] : 1;
        grid->clusters[axis] = launch->grid[axis] / grid->cluster_shape[axis];
        grid->cluster_count *= grid->clusters[axis];
        blocks *= grid->cluster_shape[axis];
        threads *= launch->block[axis];
    }
    uint64_t shared = (uint64_t)launch->kernel->dynamic_shared_start + launch->dynamic_shared_bytes;
    grid->cluster_blocks = (uint32_t)blocks;
    grid->resident_limit = !launch->resident_blocks           ? UINT64_MAX
                           : launch->resident_blocks < blocks ? 1
                                                              : launch->resident_blocks / blocks;
    grid->block_threads = (uint32_t)threads;
    grid->block_warps = (grid->block_threads + LANES - 1) / LANES;
    grid->shared_bytes = (uint32_t)align_up(shared, SHARED_GRANULE);
    return threads && threads <= (uint64_t)MAX_WARPS * LANES && blocks <= MAX_CLUSTER_BLOCKS &&
           shared <= MAX_SHARED_BYTES;
}

static bool refuse(const struct grid *grid, enum exec_status status, const char *cause)
{
    grid->result->status = status;
    snprintf(grid->result->message, sizeof grid->result->message, "%s: %s", grid->launch->kernel->info.name,
             cause);
    return false;
}

static bool prepare(struct grid *grid)
{
    struct exec_kernel *kernel = grid->launch->kernel;
    struct diag diag;
    if (!measure(grid))
        return refuse(grid, EXEC_UNSUPPORTED, "the block, the cluster or the shared memory is too large");
    grid->entry = routine_of(kernel, kernel->function, &diag);
    if (!grid->entry)
        return refuse(grid, EXEC_UNSUPPORTED, diag.message);
    grid->argument_bytes =
        (uint32_t)align_up(kernel->info.argument_bytes + (uint64_t)ARGUMENT_SLACK, ROW_ALIGNMENT);
    grid->arguments = calloc(1, grid->argument_bytes);
    if (!grid->arguments)
        return refuse(grid, EXEC_OUT_OF_MEMORY, "no host memory for the arguments");
    if (kernel->info.argument_bytes)
        memcpy(grid->arguments, grid->launch->arguments, kernel->info.argument_bytes);
    grid->workspace[0] = sizeof grid->workspace;
    return true;
}

void exec_run(const struct exec_device *device, const struct exec_launch *launch, struct exec_result *result)
{
    *result = (struct exec_result){.status = EXEC_OK};
    struct grid grid = {.device = device,
                        .launch = launch,
                        .result = result,
                        .lull = {PTHREAD_MUTEX_INITIALIZER, .number = 1}};

    /* The program may have changed the rounding mode, or be flushing subnormals. */
    fenv_t programs;
    fegetenv(&programs);
    fesetenv(FE_DFL_ENV);
    if (prepare(&grid)) {
        struct crew crew = {0};
        work(&grid, &crew);
        for (unsigned i = 0; i < crew.count; i++)
            pthread_join(crew.threads[i], NULL);
        result->warp_instructions = atomic_load(&grid.instructions);
        result->host_reads = grid.host_reads;
        result->host_writes = grid.host_writes;
    }
    free(grid.arguments);
    fesetenv(&programs);
}
