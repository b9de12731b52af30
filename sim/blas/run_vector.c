/* The tasks that go an element at a time. Vectors x and y are `a` and `b`, and a result is `d`. */
#include "sim/blas/run.h"

#include <math.h>

struct views {
    struct view a, b, c, d, e, alpha, beta;
};

/* d = alpha a + beta b. A matrix whose factor is 0 is not read, but scal does pass a NaN on. */
static void combine(const struct task *task, struct views *views)
{
    number alpha = scalar_load(&task->alpha, &views->alpha, 0),
           beta = scalar_load(&task->beta, &views->beta, 0);
    for (int64_t column = 0; column < task->n; column++) {
        for (int64_t row = 0; row < task->m; row++) {
            number value = 0;
            if (alpha != 0 || task->kind == TASK_SCAL)
                value = times(alpha, view_load(&views->a, row, column));
            if (beta != 0)
                value += times(beta, view_load(&views->b, row, column));
            view_store(&views->d, row, column, value);
        }
    }
}

/* As bytes, since programs move other data with these. */
static void move(const struct task *task, struct views *views)
{
    bool swaps = task->kind == TASK_SWAP;
    size_t size = views->a.element_bytes;
    for (int64_t i = 0; i < task->m; i++) {
        void *x = view_locate(&views->a, i, 0, swaps), *y = view_locate(&views->b, i, 0, true);
        number old;
        memcpy(&old, y, size);
        memmove(y, x, size);
        if (swaps)
            memcpy(x, &old, size);
    }
}

static double magnitude(number value)
{
    return fabs(creal(value)) + fabs(cimag(value));
}

static void sum_magnitudes(const struct task *task, struct views *views)
{
    double sum = 0;
    for (int64_t i = 0; i < task->m; i++)
        sum += magnitude(view_load(&views->a, i, 0));
    view_store(&views->d, 0, 0, sum);
}

static void find_norm(const struct task *task, struct views *views)
{
    double *parts = run_scratch(views->a.run, 2 * task->m, 1);
    for (int64_t i = 0; i < task->m; i++)
        ((number *)parts)[i] = view_load(&views->a, i, 0);
    view_store(&views->d, 0, 0, cpu_blas.dnrm2((int)(2 * task->m), parts, 1));
}

/* The first of the extremes, counted from 1. */
static void find_extreme(const struct task *task, struct views *views)
{
    int64_t best_at = 0;
    double best = 0;
    for (int64_t i = 0; i < task->m; i++) {
        double value = magnitude(view_load(&views->a, i, 0));
        if (i == 0 || (task->kind == TASK_AMAX ? value > best : value < best)) {
            best = value;
            best_at = i + 1;
        }
    }
    view_store(&views->d, 0, 0, (double)best_at);
}

/* `h` is a 2 by 2 matrix, by columns. */
static void transform_pairs(const struct task *task, struct views *views, const number *h)
{
    for (int64_t i = 0; i < task->m; i++) {
        number x = view_load(&views->a, i, 0), y = view_load(&views->b, i, 0);
        view_store(&views->a, i, 0, times(h[0], x) + times(h[2], y));
        view_store(&views->b, i, 0, times(h[1], x) + times(h[3], y));
    }
}

/* The cosine and sine are alpha and beta. */
static void rotate(const struct task *task, struct views *views)
{
    number c = creal(scalar_load(&task->alpha, &views->alpha, 0)),
           s = scalar_load(&task->beta, &views->beta, 0);
    transform_pairs(task, views, (number[]){c, -conj(s), s, c});
}

/* `c` has a flag and then the matrix, whose 1s and -1s the flag may imply. */
static void rotate_modified(const struct task *task, struct views *views)
{
    double flag = creal(view_load(&views->c, 0, 0));
    number h[4] = {1, -1, 1, 1};
    if (flag == -2)
        return;
    for (int i = 0; i < 4; i++)
        if (flag < 0 || (flag == 0) == (i == 1 || i == 2))
            h[i] = view_load(&views->c, 1 + i, 0);
    transform_pairs(task, views, h);
}

/* a, b, c and d are the routine's a, b, c and s. */
static void make_rotation(const struct task *task, struct views *views)
{
    number a = view_load(&views->a, 0, 0), b = view_load(&views->b, 0, 0), s;
    double c;
    if (type_is_complex(task->a.type)) {
        double norm = hypot(cabs(a), cabs(b));
        number phase = a != 0 ? a / cabs(a) : 1;
        c = a != 0 ? cabs(a) / norm : 0;
        s = a != 0 ? phase * conj(b) / norm : 1;
        a = a != 0 ? phase * norm : b;
    } else {
        double r = creal(a), z = creal(b), sine;
        cpu_blas.drotg(&r, &z, &c, &sine);
        a = r, s = sine;
        view_store(&views->b, 0, 0, z);
    }
    view_store(&views->a, 0, 0, a);
    view_store(&views->c, 0, 0, c);
    view_store(&views->d, 0, 0, s);
}

/* a to e are d1, d2, x1, y1 and param. */
static void make_modified_rotation(const struct task *task, struct views *views)
{
    (void)task;
    struct view *changed[] = {&views->a, &views->b, &views->c};
    double values[COUNT_OF(changed)], param[5] = {0};
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        values[i] = creal(view_load(changed[i], 0, 0));
    cpu_blas.drotmg(&values[0], &values[1], &values[2], creal(view_load(&views->d, 0, 0)), param);
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        view_store(changed[i], 0, 0, values[i]);
    for (size_t i = 0; i < COUNT_OF(param); i++)
        view_store(&views->e, (int64_t)i, 0, param[i]);
}

void run_vector(struct run *run)
{
    static void (*const routines[])(const struct task *, struct views *) = {
        [TASK_GEAM] = combine,
        [TASK_AXPY] = combine,
        [TASK_SCAL] = combine,
        [TASK_COPY] = move,
        [TASK_SWAP] = move,
        [TASK_ASUM] = sum_magnitudes,
        [TASK_NRM2] = find_norm,
        [TASK_AMAX] = find_extreme,
        [TASK_AMIN] = find_extreme,
        [TASK_ROT] = rotate,
        [TASK_ROTM] = rotate_modified,
        [TASK_ROTG] = make_rotation,
        [TASK_ROTMG] = make_modified_rotation,
    };
    const struct task *task = run->task;
    struct views views = {
        view_open(run, &task->a, "its first operand"), view_open(run, &task->b, "its second operand"),
        view_open(run, &task->c, "a parameter"),       view_open(run, &task->d, "its result"),
        view_open(run, &task->e, "a parameter"),       view_open(run, &task->alpha.device, "a scalar"),
        view_open(run, &task->beta.device, "a scalar")};
    routines[task->kind](task, &views);
}
