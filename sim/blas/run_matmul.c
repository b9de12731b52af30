/* d = epilogue(alpha a b + beta c), a panel of columns at a time. */
#include "sim/blas/run.h"

#include <math.h>
#include <pthread.h>

enum { PANEL_COLUMNS = 256 };

/* GELU is cuBLASLt's approximation by tanh. */
#define GELU_SCALE 0.79788456080286535588 /* sqrt(2 / pi) */
#define GELU_CUBIC 0.044715

struct product {
    const struct task *task;
    struct view a, b, c, d, alpha, beta, bias, aux;
    int64_t parts; /* doubles in an element */
    int64_t depth; /* k, or 0 when alpha is 0 and so a and b are not read */
    double *left, *right, *sums, *row_sums;
    double ab_scale, c_scale, d_scale, aux_scale, d_amax, aux_amax;
};

static double gelu(double x)
{
    return 0.5 * x * (1 + tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)));
}

static double gelu_slope(double x)
{
    double t = tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x));
    return 0.5 * (1 + t) + 0.5 * x * (1 - t * t) * GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x);
}

static double load_scale(struct run *run, const struct matrix *operand)
{
    struct view view = view_open(run, operand, "a scale factor");
    return operand->is_present ? creal(view_load(&view, 0, 0)) : 1;
}

static void store_amax(struct run *run, const struct matrix *operand, double amax)
{
    struct view view = view_open(run, operand, "an absolute maximum");
    if (operand->is_present)
        view_store(&view, 0, 0, run->batch ? fmax(amax, creal(view_load(&view, 0, 0))) : amax);
}

static void pack(const struct product *product, struct view *view, int64_t rows, int64_t first,
                 int64_t columns, double *to)
{
    for (int64_t column = first; column < first + columns; column++) {
        for (int64_t row = 0; row < rows; row++) {
            number value = view_load(view, row, column);
            *to++ = creal(value);
            if (product->parts == 2)
                *to++ = cimag(value);
        }
    }
}

/* OpenBLAS's serial build may not be called by two threads at once. */
static void multiply(struct product *product, int columns)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int m = (int)product->task->m, k = (int)product->depth;
    pthread_mutex_lock(&lock);
    if (product->parts == 2)
        cpu_blas.zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, columns, k, &(number){1}, product->left,
                       m, product->right, k, &(number){0}, product->sums, m);
    else
        cpu_blas.dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, columns, k, 1, product->left, m,
                       product->right, k, 0, product->sums, m);
    pthread_mutex_unlock(&lock);
}

static void store_relu_bit(struct product *product, int64_t row, int64_t column, bool is_set)
{
    uint8_t *byte = view_locate(&product->aux, row / 8, column, true);
    *byte = (row % 8 ? *byte : 0) | is_set << row % 8;
}

static double activate(struct product *product, int64_t row, int64_t column, double x)
{
    bool has_aux = product->task->epilogue.aux.is_present;
    switch (product->task->epilogue.activation) {
    case ACTIVATION_RELU:
        if (has_aux)
            store_relu_bit(product, row, column, x > 0);
        return x < 0 ? 0 : x;
    case ACTIVATION_GELU:
        product->aux_amax = fmax(product->aux_amax, fabs(x));
        if (has_aux)
            view_store(&product->aux, row, column, x * product->aux_scale);
        return gelu(x);
    case ACTIVATION_DRELU:
        return *(uint8_t *)view_locate(&product->aux, row / 8, column, false) >> row % 8 & 1 ? x : 0;
    case ACTIVATION_DGELU:
        return x * gelu_slope(creal(view_load(&product->aux, row, column)));
    default:
        return x;
    }
}

static double apply_epilogue(struct product *product, int64_t row, int64_t column, double x)
{
    enum bias_use bias_use = product->task->epilogue.bias_use;
    if (bias_use == BIAS_ADDED)
        x += creal(view_load(&product->bias, row, 0));
    x = activate(product, row, column, x);
    if (bias_use == BIAS_SUMS_D)
        product->row_sums[row] += x;
    product->d_amax = fmax(product->d_amax, fabs(x));
    return x * product->d_scale;
}

static void finish_column(struct product *product, int64_t column, const double *sums)
{
    const struct task *task = product->task;
    bool has_epilogue = task->kind == TASK_LT_MATMUL && product->parts == 1;
    for (int64_t row = 0; row < task->m; row++, sums += product->parts) {
        number sum = __builtin_complex(sums[0], product->parts == 2 ? sums[1] : 0.0);
        number value = times(scalar_load(&task->alpha, &product->alpha, row), sum * product->ab_scale);
        number beta = scalar_load(&task->beta, &product->beta, row);
        if (beta != 0)
            value += times(beta, view_load(&product->c, row, column) * product->c_scale);
        view_store(&product->d, row, column,
                   has_epilogue ? apply_epilogue(product, row, column, creal(value)) : value);
    }
}

static void store_bias_gradient(struct product *product)
{
    const struct task *task = product->task;
    enum bias_use use = task->epilogue.bias_use;
    for (int64_t i = 0; i < (use == BIAS_SUMS_B ? task->n : task->m); i++) {
        number sum = use == BIAS_SUMS_D ? product->row_sums[i] : 0;
        for (int64_t j = 0; use != BIAS_SUMS_D && j < task->k; j++)
            sum += use == BIAS_SUMS_A ? view_load(&product->a, i, j) : view_load(&product->b, j, i);
        view_store(&product->bias, i, 0, sum);
    }
}

static struct product start(struct run *run)
{
    const struct task *task = run->task;
    const struct epilogue *epilogue = &task->epilogue;
    struct product product = {
        .task = task,
        .a = view_open(run, &task->a, "its first factor"),
        .b = view_open(run, &task->b, "its second factor"),
        .c = view_open(run, &task->c, "the addend"),
        .d = view_open(run, &task->d, "its result"),
        .alpha = view_open(run, &task->alpha.device, "alpha"),
        .beta = view_open(run, &task->beta.device, "beta"),
        .bias = view_open(run, &epilogue->bias, "the bias"),
        .aux = view_open(run, &epilogue->aux, "the auxiliary matrix"),
        .parts = type_is_complex(task->d.type) ? 2 : 1,
        .ab_scale = load_scale(run, &epilogue->a_scale) * load_scale(run, &epilogue->b_scale),
        .c_scale = load_scale(run, &epilogue->c_scale),
        .d_scale = load_scale(run, &epilogue->d_scale),
        .aux_scale = load_scale(run, &epilogue->aux_scale),
    };
    bool is_used = task->alpha.device.row_stride || scalar_load(&task->alpha, &product.alpha, 0) != 0;
    product.depth = is_used ? task->k : 0;
    int64_t panel = task->n < PANEL_COLUMNS ? task->n : PANEL_COLUMNS;
    product.left = run_scratch(run, task->m * product.parts, product.depth);
    product.right = run_scratch(run, product.depth * product.parts, panel);
    product.sums = run_scratch(run, task->m * product.parts, panel);
    product.row_sums = run_scratch(run, task->m, 1);
    return product;
}

void run_matmul(struct run *run)
{
    const struct task *task = run->task;
    struct product product = start(run);
    pack(&product, &product.a, task->m, 0, product.depth, product.left);
    for (int64_t first = 0; first < task->n; first += PANEL_COLUMNS) {
        int columns = task->n - first < PANEL_COLUMNS ? (int)(task->n - first) : PANEL_COLUMNS;
        pack(&product, &product.b, product.depth, first, columns, product.right);
        if (product.depth)
            multiply(&product, columns);
        for (int i = 0; i < columns; i++)
            finish_column(&product, first + i, product.sums + i * task->m * product.parts);
    }
    if (task->epilogue.bias_use >= BIAS_SUMS_D)
        store_bias_gradient(&product);
    store_amax(run, &task->epilogue.d_amax, product.d_amax);
    store_amax(run, &task->epilogue.aux_amax, product.aux_amax);
}
