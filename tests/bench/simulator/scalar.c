/* The algorithms of kernels.h, as one would write them for one CPU core. */
#include <math.h>
#include <string.h>

#define ALGORITHM(name)                                         \
    void name(const float *x, const int *k, float *out, int n); \
    void name(__attribute__((unused)) const float *x, __attribute__((unused)) const int *k, float *out, int n)

ALGORITHM(triad)
{
    for (int i = 0; i < n; i++)
        out[i] = x[i] + 3 * x[n + i];
}

ALGORITHM(stencil)
{
    for (int row = 1; row < n - 1; row++)
        for (int i = row * n + 1; i < row * n + n - 1; i++)
            out[i] = 0.2F * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
}

ALGORITHM(naive_product)
{
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < n; column++) {
            float sum = 0;
            for (int i = 0; i < n; i++)
                sum += x[row * n + i] * x[(n + i) * n + column];
            out[row * n + column] = sum;
        }
    }
}

static void add_tile_product(float sums[16][16], const float *left, const float *right, int n)
{
    float a[16][16], b[16][16];
    for (int down = 0; down < 16; down++, left += n, right += n) {
        memcpy(a[down], left, sizeof a[down]);
        memcpy(b[down], right, sizeof b[down]);
    }
    for (int down = 0; down < 16; down++)
        for (int across = 0; across < 16; across++)
            for (int i = 0; i < 16; i++)
                sums[down][across] += a[down][i] * b[i][across];
}

ALGORITHM(tiled_product)
{
    for (int row = 0; row < n; row += 16) {
        for (int column = 0; column < n; column += 16) {
            float sums[16][16] = {0};
            for (int tile = 0; tile < n; tile += 16)
                add_tile_product(sums, &x[row * n + tile], &x[(n + tile) * n + column], n);
            for (int down = 0; down < 16; down++)
                memcpy(&out[(row + down) * n + column], sums[down], sizeof sums[down]);
        }
    }
}

ALGORITHM(tree_sum)
{
    for (int block = 0; block < n / 256; block++, x += 256) {
        float sums[256];
        memcpy(sums, x, sizeof sums);
        for (int step = 128; step > 0; step /= 2)
            for (int i = 0; i < step; i++)
                sums[i] += sums[i + step];
        out[block] = sums[0];
    }
}

ALGORITHM(histogram)
{
    for (int start = 0; start < n; start += 256) {
        int counts[256] = {0};
        for (int i = 0; i < 16 * 256; i++)
            counts[k[start * 16 + i] & 255]++;
        for (int i = 0; i < 256; i++)
            out[start + i] = (float)counts[i];
    }
}

ALGORITHM(sparse_product)
{
    for (int row = 0; row < n; row++) {
        float sum = 0;
        for (int i = row * 16; i < row * 16 + 1 + (k[row] & 15); i++)
            sum += x[i] * x[k[i]];
        out[row] = sum;
    }
}

ALGORITHM(softmax)
{
    for (int row = 0; row < n; row++) {
        float most = 0, sum = 0;
        for (int i = 0; i < 16; i++)
            most = fmaxf(most, x[i * n + row]);
        for (int i = 0; i < 16; i++)
            sum += expf(x[i * n + row] - most);
        for (int i = 0; i < 16; i++)
            out[i * n + row] = expf(x[i * n + row] - most) / sum;
    }
}

static int escape_steps(float across, float down)
{
    float a = 0, b = 0;
    int steps = 0;
    for (; steps < 64 && a * a + b * b < 4; steps++) {
        float next = a * a - b * b + across;
        b = 2 * a * b + down;
        a = next;
    }
    return steps;
}

ALGORITHM(mandelbrot)
{
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++)
            out[row * n + column] =
                (float)escape_steps((float)column * 3 / (float)n - 2, (float)row * 2 / (float)n - 1);
}
