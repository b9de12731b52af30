// Loads that pass the end of their data, as a compiler's do when it widens them. The correct twins use only the
// bytes that are inside. Either way, those must keep their values.
#include "planted.cuh"

constexpr int COUNT = 7;

#define LOAD4(space, address)                                                  \
    int a, b, c, d;                                                            \
    asm volatile("ld" space ".v4.u32 {%0, %1, %2, %3}, [%4];"                  \
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)                          \
                 : "l"(address)                                                \
                 : "memory")

// The last three of `COUNT` numbers that count from 0.
template <int BUG> __device__ __forceinline__ void expect_last(int *out, int a, int b, int c, int beyond)
{
    if (a != 4 || b != 5 || c != 6)
        printf("line %d: valid bytes were lost\n", __LINE__);
    out[threadIdx.x] = a + b + c + (BUG ? beyond : 0);
}

__device__ void fill(int *numbers)
{
    for (int i = 0; i < COUNT; i++)
        ((volatile int *)numbers)[i] = i;
}

template <int BUG> __global__ void in_global(int *out, const int *in)
{
    LOAD4(".global.nc", __cvta_generic_to_global(in + 4)); // FINDS oob: its last 4 bytes are past the end
    expect_last<BUG>(out, a, b, c, d);
}

template <int BUG> __global__ void by_table(int *out, const int *const *table)
{
    LOAD4("", *table + 4); // FINDS oob: its last 4 bytes are past the end
    expect_last<BUG>(out, a, b, c, d);
}

__device__ __align__(16) int numbers[COUNT] = {0, 1, 2, 3, 4, 5, 6};
__constant__ __align__(16) int constants[COUNT] = {0, 1, 2, 3, 4, 5, 6};

template <int BUG> __global__ void in_variable(int *out)
{
    LOAD4(".global", __cvta_generic_to_global(numbers + 4)); // FINDS oob: elements 4 to 7
    expect_last<BUG>(out, a, b, c, d);
}

template <int BUG> __global__ void in_constant(int *out, int four)
{
    LOAD4(".const", __cvta_generic_to_constant(constants + four)); // FINDS oob: constant variable constants
    expect_last<BUG>(out, a, b, c, d);
}

template <int BUG> __global__ void in_shared(int *out)
{
    __shared__ __align__(16) int tile[COUNT];
    if (threadIdx.x == 0)
        fill(tile);
    __syncthreads();
    LOAD4(".shared", __cvta_generic_to_shared(tile + 4)); // FINDS oob: shared variable tile
    expect_last<BUG>(out, a, b, c, d);
}

template <int BUG> __device__ __noinline__ void in_function(int *out, const int *last)
{
    LOAD4("", last); // FINDS oob: dynamic shared memory
    expect_last<BUG>(out, a, b, c, d);
}

template <int BUG> __global__ void in_dynamic(int *out, int four)
{
    extern __shared__ __align__(16) int dynamic[];
    if (threadIdx.x == 0)
        fill(dynamic);
    __syncthreads();
    in_function<BUG>(out, dynamic + four);
}

template <int BUG> __global__ void in_local(int *out, int four)
{
    int a, b, c, d;
    asm volatile("{ .local .align 16 .b32 own[7]; .reg .b64 at; mov.u64 at, own; mad.wide.s32 at, %4, 4, at; st.local.v2.b32 [at], {4, 5}; st.local.b32 [at + 8], 6; ld.local.v4.b32 {%0, %1, %2, %3}, [at]; }" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(four)); // FINDS oob: local variable own
    expect_last<BUG>(out, a, b, c, d);
}

template <int BUG> __global__ void in_heap(int *out)
{
    int *block = (int *)malloc(COUNT * sizeof(int));
    fill(block);
    LOAD4("", block + 4); // FINDS oob: a block of the device heap
    expect_last<BUG>(out, a, b, c, d);
    free(block);
}

// Five bytes are inside. `code` takes `wide` apart, and gives the fifth in %0; `wrong` needs the sixth too.
#define PART_OF(code, wrong)                                                                               \
    {                                                                                                      \
        int got;                                                                                           \
        if (BUG)                                                                                           \
            asm volatile(DECLARE wrong "}" : "=r"(got) : "l"(bytes));                                      \
        else                                                                                               \
            asm volatile(DECLARE code "}" : "=r"(got) : "l"(bytes));                                       \
        if ((got & 0xff) != 1 && !BUG)                                                                     \
            printf("line %d: got %x\n", __LINE__, got);                                                    \
        out[threadIdx.x] += got;                                                                           \
    }
#define DECLARE "{ .reg .b64 wide; .reg .b32 low, high; .reg .b16 h<4>; .reg .pred p; .reg .v2 .b32 pair; "
#define WIDE "ld.b64 wide, [%1]; "
#define HIGH "ld.v2.b32 {_, high}, [%1]; "

template <int BUG> __global__ void parts_of_scalars(int *out, const int *bytes)
{
    PART_OF(WIDE "mov.b64 {low, high}, wide; and.b32 %0, high, 255;", WIDE "mov.b64 {low, high}, wide; and.b32 %0, high, 511;") // FINDS oob: read of 8 bytes
    PART_OF(WIDE "shr.u64 wide, wide, 32; cvt.u32.u8 %0, wide;", WIDE "shr.u64 wide, wide, 33; cvt.u32.u8 %0, wide;") // FINDS oob: read of 8 bytes
    PART_OF(WIDE "bfe.s64 wide, wide, 32, 8; cvt.u32.u64 %0, wide;", WIDE "bfe.s64 wide, wide, 32, 9; cvt.u32.u64 %0, wide;") // FINDS oob: read of 8 bytes
    PART_OF(HIGH "shl.b32 high, high, 24; shr.s32 %0, high, 24;", HIGH "shl.b32 high, high, 23; shr.s32 %0, high, 24;") // FINDS oob: read of 8 bytes
    PART_OF(HIGH "prmt.b32 %0, high, 0, 0x4440;", HIGH "prmt.b32 %0, high, 0, 0x4410;") // FINDS oob: read of 8 bytes
    PART_OF(HIGH "mov.b32 low, 0; bfi.b32 %0, high, low, 0, 8;", HIGH "mov.b32 low, 0; bfi.b32 %0, low, high, 0, 8;") // FINDS oob: read of 8 bytes
    PART_OF(HIGH "mad.lo.s32 high, high, 3, -2; and.b32 %0, high, 255;", HIGH "mul.hi.s32 high, high, 3; and.b32 %0, high, 255;") // FINDS oob: read of 8 bytes
    PART_OF("ld.s16 high, [%1 + 4]; and.b32 %0, high, 255;", "ld.s16 high, [%1 + 4]; and.b32 %0, high, 0x100ff;") // FINDS oob: read of 2 bytes
    PART_OF("ld.v2.b32 pair, [%1]; mov.b32 high, pair.y; and.b32 %0, high, 255;", "ld.v2.b32 pair, [%1]; mov.b32 %0, pair.y;") // FINDS oob: read of 8 bytes
    PART_OF(HIGH "setp.eq.u64 p, %1, 0; @p bra join; or.b32 high, high, -256; join: cvt.s32.s8 %0, high;", HIGH "setp.eq.u64 p, %1, 0; @!p bra join; or.b32 high, high, -256; join: mov.b32 %0, high;") // FINDS oob: read of 8 bytes
}

template <int BUG> void run()
{
    int *out = counting<int>(WORDS), *in = counting<int>(COUNT), **table = fresh<int *>(1);
    int *bytes = (int *)fresh<char>(5);
    CHECK(cudaMemcpy(table, &in, sizeof in, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(bytes, in, 5, cudaMemcpyDeviceToDevice));
    in_global<BUG><<<1, WARP>>>(out, in);
    by_table<BUG><<<1, WARP>>>(out, table);
    in_variable<BUG><<<1, WARP>>>(out);
    in_constant<BUG><<<1, WARP>>>(out, 4);
    in_shared<BUG><<<1, WARP>>>(out);
    in_dynamic<BUG><<<1, WARP, COUNT * sizeof(int)>>>(out, 4);
    in_local<BUG><<<1, WARP>>>(out, 4);
    in_heap<BUG><<<1, WARP>>>(out);
    parts_of_scalars<BUG><<<1, WARP>>>(out, bytes);
    show("widened", out);
}

int main(int, char **arguments)
{
    atoi(arguments[1]) ? run<1>() : run<0>();
}
