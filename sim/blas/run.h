/* Running a task. Everything is computed in double precision and rounded once, when it is stored. */
#pragma once

#include "sim/blas/task.h"

#include <cblas.h>
#include <setjmp.h>

extern struct cpu_blas {
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(cblas_zgemm) *zgemm;
    __typeof__(cblas_dnrm2) *dnrm2;
    __typeof__(cblas_drotg) *drotg;
    __typeof__(cblas_drotmg) *drotmg;
} cpu_blas;

enum { MAX_SCRATCH = 4 };

struct run {
    const struct task *task;
    const struct exec_device *device;
    struct exec_result *result;
    int64_t batch; /* the member in progress */
    void *scratch[MAX_SCRATCH];
    unsigned scratch_count;
    jmp_buf on_fault;
};

/* An operand's matrix for the member in progress. */
struct view {
    struct run *run;
    const struct matrix *operand;
    const char *name;
    uint64_t address, element_bytes;
    struct exec_range range; /* the last that was reached */
};

/* All of these end the task if they fail, as a fault ends a kernel. */
struct view view_open(struct run *run, const struct matrix *operand, const char *name);
void *view_locate(struct view *view, int64_t row, int64_t column, bool is_written);
number view_load(struct view *view, int64_t row, int64_t column);
void view_store(struct view *view, int64_t row, int64_t column, number value);
/* `view` is that of the scalar's device operand. */
number scalar_load(const struct scalar *scalar, struct view *view, int64_t row);
/* Zeroed memory that lasts until the member is done. */
double *run_scratch(struct run *run, int64_t rows, int64_t columns);

/* Keeps real numbers real, though one is infinite. */
static inline number times(number a, number b)
{
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) * creal(b) : a * b;
}

void run_matmul(struct run *run);
void run_vector(struct run *run);
