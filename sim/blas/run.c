/* A task's way to device memory and to the CPU's BLAS. */
#include "sim/blas/run.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

struct cpu_blas cpu_blas;
static bool has_cpu_blas;

/* Opened late and privately: a program that links cuBLAS but never calls it pays nothing, and the program's
 * own BLAS keeps its symbols. */
static void open_cpu_blas(void)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) (cpu_blas.name = dlsym(library, "cblas_" #name))
    has_cpu_blas = library && FIND(dgemm) && FIND(zgemm) && FIND(dnrm2) && FIND(drotg) && FIND(drotmg);
    if (!has_cpu_blas)
        fprintf(stderr, "simulator: cuBLAS needs OpenBLAS (on Debian, libopenblas0-serial): %s\n", dlerror());
}

bool cpu_blas_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_cpu_blas);
    return has_cpu_blas;
}

static _Noreturn void fault(struct view *view, enum exec_status status, uint64_t address, bool is_written)
{
    struct run *run = view->run;
    run->result->status = status;
    snprintf(run->result->message, sizeof run->result->message, "%s %s %s at the %s address 0x%" PRIx64,
             run->task->call, is_written ? "writes" : "reads", view->name,
             status == EXEC_MISALIGNED ? "misaligned" : "illegal", address);
    longjmp(run->on_fault, 1);
}

static bool range_holds(const struct exec_range *range, uint64_t address, uint64_t size)
{
    return address - range->address < range->size && address - range->address + size <= range->size;
}

static void *reach(struct view *view, uint64_t address, uint64_t size, bool is_written)
{
    if (view->operand->is_on_host)
        return (void *)address;
    const struct exec_device *device = view->run->device;
    struct exec_range *range = &view->range;
    if (address & (size - 1))
        fault(view, EXEC_MISALIGNED, address, is_written);
    if (!range_holds(range, address, size) &&
        !(device->translate(device->context, address, range) && range_holds(range, address, size)))
        fault(view, EXEC_ILLEGAL_ADDRESS, address, is_written);
    if (is_written && range->read_only)
        fault(view, EXEC_ILLEGAL_ADDRESS, address, is_written);
    return (char *)range->host + (address - range->address);
}

struct view view_open(struct run *run, const struct matrix *operand, const char *name)
{
    struct view view = {run, operand, name, operand->address, type_size(operand->type), {0}};
    uint64_t member = (uint64_t)run->batch;
    if (operand->is_pointer_array)
        view.address =
            *(uint64_t *)reach(&view, view.address + member * sizeof(void *), sizeof(void *), false);
    else
        view.address += member * (uint64_t)operand->batch_stride * view.element_bytes;
    return view;
}

void *view_locate(struct view *view, int64_t row, int64_t column, bool is_written)
{
    const struct matrix *operand = view->operand;
    uint64_t index = (uint64_t)row * operand->row_stride + (uint64_t)column * operand->column_stride;
    return reach(view, view->address + index * view->element_bytes, view->element_bytes, is_written);
}

number view_load(struct view *view, int64_t row, int64_t column)
{
    number value = element_decode(view->operand->type, view_locate(view, row, column, false));
    return view->operand->is_conjugated ? conj(value) : value;
}

void view_store(struct view *view, int64_t row, int64_t column, number value)
{
    element_encode(view->operand->type, view_locate(view, row, column, true), value);
}

number scalar_load(const struct scalar *scalar, struct view *view, int64_t row)
{
    return scalar->device.is_present ? view_load(view, row, 0) : scalar->value;
}

/* The CPU's BLAS counts in 32 bits. */
double *run_scratch(struct run *run, int64_t rows, int64_t columns)
{
    double *memory =
        rows <= INT32_MAX && columns <= INT32_MAX ? calloc(rows * columns + 1, sizeof *memory) : NULL;
    if (!memory) {
        run->result->status = EXEC_OUT_OF_MEMORY;
        snprintf(run->result->message, sizeof run->result->message,
                 "%s: no host memory for a matrix of %" PRId64 " by %" PRId64, run->task->call, rows,
                 columns);
        longjmp(run->on_fault, 1);
    }
    return run->scratch[run->scratch_count++] = memory;
}

static void release_scratch(struct run *run)
{
    while (run->scratch_count)
        free(run->scratch[--run->scratch_count]);
}

static void run_batch(struct run *run)
{
    if (setjmp(run->on_fault))
        return;
    for (; run->batch < run->task->batch; run->batch++) {
        (run->task->kind <= TASK_LT_MATMUL ? run_matmul : run_vector)(run);
        release_scratch(run);
    }
}

void task_run(const struct exec_device *device, const void *arguments, struct exec_result *result)
{
    struct run run = {.task = arguments, .device = device, .result = result};
    run_batch(&run);
    release_scratch(&run);
}
