// A program's own tests, through gpudbg.h. Run as `sessions SCENARIO`; it prints the reports that it gets.
#include <gpudbg/device.h>
#include <gpudbg/gpudbg.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(2)))
#define DONE(call) REQUIRE((call) == GPUDBG_DONE)
#define FAILED(call) REQUIRE((call) == GPUDBG_FAILED)
#define REFUSED(call) REQUIRE((call) == GPUDBG_REFUSED)

enum { COUNT = 32 };

__global__ void fill(float *out, float value)
{
    out[threadIdx.x] = value; // the overrun
}

enum { DIVISION_LINE = __LINE__ + 3 };
__global__ void divide(const float *in, float *out)
{
    out[threadIdx.x] = in[threadIdx.x] / in[threadIdx.x];
}

__global__ void speak(int index)
{
    printf("index %d\n", index);
    GPUDBG_ASSERT_INDEX(index, 4);
}

static float *allocate()
{
    float *buffer;
    REQUIRE(cudaMalloc(&buffer, COUNT * sizeof(float)) == cudaSuccess);
    return buffer;
}

static void finish()
{
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
}

static gpudbg_session *open(const char *kernel)
{
    gpudbg_session *session = nullptr;
    DONE(gpudbg_open_session(kernel, &session));
    return session;
}

static gpudbg_counts counts(const gpudbg_session *session, const char *kind = nullptr)
{
    gpudbg_counts found;
    DONE(gpudbg_count_events(session, kind, &found));
    return found;
}

static gpudbg_event only(const gpudbg_session *session, const char *kind)
{
    gpudbg_event event;
    size_t count;
    DONE(gpudbg_list_events(session, kind, &event, 1, &count));
    REQUIRE(count == 1);
    return event;
}

static gpudbg_times times(const char *kernel = nullptr, const char *part = nullptr)
{
    gpudbg_times found;
    DONE(gpudbg_query_trace(kernel, part, &found));
    return found;
}

static void show(const gpudbg_session *session)
{
    char *text;
    DONE(session ? gpudbg_report_session(session, &text) : gpudbg_report(&text));
    printf("%s----\n", text);
    free(text);
}

// It never touches CUDA.
static void own_events()
{
    gpudbg_session *session = open("scale"), *other = open("*");
    REQUIRE(counts(session).total == 0);
    char message[] = "too far";
    gpudbg_event event = {"oob", GPUDBG_ERROR, message};
    event.file = "scale.cu", event.line = 12;
    DONE(gpudbg_add_event(session, &event));
    DONE(gpudbg_add_event(session, &event));
    message[0] = 'X';
    event = {"NaN", GPUDBG_WARNING};
    DONE(gpudbg_add_event(session, &event));
    event = {"printf", GPUDBG_NOTE, "hello"};
    DONE(gpudbg_add_event(session, &event));

    gpudbg_counts all = counts(session);
    REQUIRE(all.total == 4 && all.errors == 2 && all.warnings == 1 && all.notes == 1);
    REQUIRE(counts(session, "oob").total == 2 && counts(session, "inf").total == 0 &&
            counts(other).total == 0);
    gpudbg_event listed[4] = {};
    size_t count;
    DONE(gpudbg_list_events(session, nullptr, listed, 3, &count));
    REQUIRE(count == 4 && !strcmp(listed[0].message, "too far") && listed[1].line == 12 &&
            !strcmp(listed[2].kind, "nan") && !listed[3].kind);
    show(session);
    DONE(gpudbg_close_session(session));
    DONE(gpudbg_close_session(nullptr));
}

static void kernel_events()
{
    gpudbg_session *first = open("fill"), *speech = open("_Z5speaki, _Z6dividePKfPf"), *all = open("*");
    float *buffer = allocate();
    fill<<<1, COUNT>>>(buffer, 1);
    finish();
    REQUIRE(counts(first).total == 0);
    fill<<<1, COUNT + 2>>>(buffer, 1);
    finish();
    gpudbg_event event = only(first, nullptr);
    REQUIRE(!strcmp(event.kind, "oob") && event.launch == 2 && event.count == 2 && event.thread[0] >= COUNT);
    printf("line %u\n", event.line);

    // The run merges a repeat into its first finding, yet a later session must see it.
    gpudbg_session *second = open("fill(float*, float)");
    REQUIRE(counts(second).total == 0);
    fill<<<1, COUNT + 3>>>(buffer, 1);
    speak<<<1, 1>>>(7);
    finish();
    REQUIRE(only(second, nullptr).count == 3 && only(first, nullptr).count == 5);
    REQUIRE(!strcmp(only(speech, "printf").message, "index 7") && only(speech, "assert").launch == 4);
    REQUIRE(counts(all).total == 3 && counts(all).errors == 2 && counts(all).times == 7);
    show(second);
}

static void check_all(gpudbg_session *session)
{
    DONE(gpudbg_assert_index(session, 0, 1, nullptr));
    DONE(gpudbg_assert_not_nan(session, INFINITY, nullptr));
    DONE(gpudbg_assert_finite(session, -1e308, nullptr));
    DONE(gpudbg_assert_positive(session, 1e-320, nullptr));
    for (volatile int index = -1; index <= 4; index = index + 5)
        FAILED(gpudbg_assert_index(session, index, 4, "row")); // the host's assertion
    FAILED(gpudbg_assert_not_nan(session, NAN, nullptr));
    FAILED(gpudbg_assert_finite(session, -INFINITY, "loss"));
    FAILED(gpudbg_assert_positive(session, 0, "scale"));
    FAILED(gpudbg_assert_positive(session, NAN, "scale"));
}

static void assertions()
{
    gpudbg_session *session = open("any");
    check_all(session);
    REQUIRE(counts(session, "assert").errors == 5 && counts(session).times == 6);
    show(session);
}

// The kernel is still checked, though gpudbg began before the driver was loaded.
static void assertions_of_the_run()
{
    check_all(nullptr);
    fill<<<1, COUNT>>>(allocate(), 1);
    finish();
}

static void accesses()
{
    gpudbg_session *session = open("any");
    float *buffer = allocate(), *fixed = allocate(), *freed = allocate();
    DONE(gpudbg_protect(fixed, GPUDBG_READ_ONLY));
    REQUIRE(cudaFree(freed) == cudaSuccess);
    DONE(gpudbg_check_access(session, buffer, COUNT * sizeof(float), GPUDBG_WRITE));
    DONE(gpudbg_check_access(session, buffer + COUNT, 0, GPUDBG_WRITE));
    DONE(gpudbg_check_access(session, fixed + COUNT - 1, 4, GPUDBG_READ));
    FAILED(gpudbg_check_access(session, buffer + COUNT - 1, 5, GPUDBG_READ));
    FAILED(gpudbg_check_access(session, buffer + 1, SIZE_MAX, GPUDBG_READ));
    FAILED(gpudbg_check_access(session, buffer + COUNT, 1, GPUDBG_WRITE));
    FAILED(gpudbg_check_access(session, fixed, 4, GPUDBG_WRITE));
    FAILED(gpudbg_check_access(session, freed, 4, GPUDBG_READ));
    FAILED(gpudbg_check_access(session, nullptr, 8, GPUDBG_READ));
    REQUIRE(counts(session, "oob").total == 5 && only(session, "use-after-free").address == (uintptr_t)freed);
    DONE(gpudbg_declare_pool(buffer, COUNT * sizeof(float), nullptr));
    DONE(gpudbg_declare_block(buffer, 16, nullptr));
    DONE(gpudbg_check_access(session, buffer + 3, 4, GPUDBG_READ));
    FAILED(gpudbg_check_access(session, buffer + 4, 4, GPUDBG_READ));
    show(session);
}

static void refusals()
{
    gpudbg_session *session = open("any"), *none = session;
    gpudbg_counts found;
    gpudbg_times spent;
    gpudbg_event event = {"oob", (gpudbg_severity)3};
    REFUSED(gpudbg_open_session("", &none));
    REFUSED(gpudbg_open_session(" ", &none));
    REFUSED(gpudbg_open_session(nullptr, &none));
    REQUIRE(!none);
    REFUSED(gpudbg_add_event(session, &event));
    REFUSED(gpudbg_add_event(session, nullptr));
    REFUSED(gpudbg_count_events(session, "obb", &found));
    REFUSED(gpudbg_list_events(session, nullptr, nullptr, 1, nullptr));
    REFUSED(gpudbg_report_session(session, nullptr));
    REFUSED(gpudbg_check_access(session, &event, 1, (gpudbg_direction)0));
    DONE(gpudbg_close_session(session));
    REFUSED(gpudbg_close_session(session));
    REFUSED(gpudbg_count_events(session, nullptr, &found));
    REFUSED(gpudbg_assert_positive(session, -1, nullptr));
    REFUSED(gpudbg_enable(0));
    REFUSED(gpudbg_begin_trace_part(""));
    REFUSED(gpudbg_set_trace_metadata("key", nullptr));
    REFUSED(gpudbg_query_trace("", nullptr, &spent));
}

static void trace()
{
    REQUIRE(times().count == 0 && times().parallelism == 1);
    DONE(gpudbg_set_trace_metadata("model", "draft"));
    DONE(gpudbg_enable(GPUDBG_TRACING));
    DONE(gpudbg_begin_trace_part("setup"));
    float *in = allocate(), *out = allocate();
    fill<<<1, COUNT>>>(in, 2);
    DONE(gpudbg_disable(GPUDBG_TRACING));
    fill<<<1, COUNT>>>(in, 3);
    DONE(gpudbg_enable(GPUDBG_TRACING));
    DONE(gpudbg_begin_trace_part("step"));
    divide<<<1, COUNT>>>(in, out);
    fill<<<2, COUNT>>>(in, 4);
    DONE(gpudbg_begin_trace_part(nullptr));
    REQUIRE(cudaMemset(out, 0, 4) == cudaSuccess);
    DONE(gpudbg_set_trace_metadata("model", "tiny"));
    finish();

    REQUIRE(times().timed == 4 && times("fill").count == 2 && times(nullptr, "step").count == 2);
    REQUIRE(times("fill").total_ns + times("divide").total_ns ==
            times(nullptr, "setup").total_ns + times(nullptr, "step").total_ns);
    REQUIRE(times("absent").count == 0 && times("*").checked == 3 && times("!_Z4fillPff").count == 1);
    gpudbg_operation found[2];
    size_t count;
    DONE(gpudbg_list_operations("fill", "step", found, 2, &count));
    show(nullptr);
    DONE(gpudbg_clear(GPUDBG_TRACING));
    REQUIRE(count == 1 && found->launch == 4 && found->grid[0] == 2 && found->is_timed &&
            !strcmp(found->name, "fill(float*, float)") && !strcmp(found->part, "step"));
    REQUIRE(times().count == 0);
    fill<<<1, COUNT>>>(in, 5);
    REQUIRE(times().count == 1);
}

static void together()
{
    float *zeroes = allocate(), *ratios = allocate();
    DONE(gpudbg_set_name(ratios, "ratios"));
    DONE(gpudbg_watch_buffer(ratios));
    char place[64];
    snprintf(place, sizeof place, "sessions.cu:%d if thread.x < 2", DIVISION_LINE);
    DONE(gpudbg_add_breakpoint(place, nullptr));
    gpudbg_session *session = open("divide");
    auto round = [&] {
        fill<<<1, COUNT>>>(zeroes, 0);
        fill<<<1, COUNT>>>(ratios, 1);
        divide<<<1, COUNT>>>(zeroes, ratios);
        finish();
        show(nullptr);
    };
    DONE(gpudbg_disable(GPUDBG_ALL_FEATURES));
    round();
    DONE(gpudbg_enable(GPUDBG_ALL_FEATURES));
    round();
    DONE(gpudbg_clear(GPUDBG_INSPECTION));
    DONE(gpudbg_disable(GPUDBG_INSPECTION | GPUDBG_BREAKPOINTS));
    round();
    DONE(gpudbg_clear(GPUDBG_ALL_FEATURES));
    show(nullptr);
    DONE(gpudbg_enable(GPUDBG_ALL_FEATURES));
    round();
    DONE(gpudbg_clear(GPUDBG_INSPECTION));
    DONE(gpudbg_unwatch_buffer(ratios));
    DONE(gpudbg_add_breakpoint("kernel=divide", nullptr));
    round();
    REQUIRE(counts(session, "breakpoint").total == 2 && counts(session, "breakpoint").times == 3);
}

static void threads()
{
    enum { THREADS = 4, ROUNDS = 50 };
    gpudbg_session *shared = open("fill");
    DONE(gpudbg_enable(GPUDBG_TRACING));
    std::vector<std::thread> all;
    for (int i = 0; i < THREADS; i++)
        all.emplace_back([shared] {
            float *buffer = allocate();
            for (int round = 0; round < ROUNDS; round++) {
                gpudbg_event event = {"api", GPUDBG_NOTE};
                fill<<<1, COUNT, 0, cudaStreamPerThread>>>(buffer, 1);
                DONE(gpudbg_add_event(shared, &event));
                DONE(gpudbg_close_session(open("*")));
                REQUIRE(times().count > (unsigned)round);
            }
        });
    for (std::thread &thread : all)
        thread.join();
    finish();
    REQUIRE(counts(shared).total == THREADS * ROUNDS && times("fill").timed == THREADS * ROUNDS);
}

__device__ __noinline__ void put(float *out)
{
    out[threadIdx.x] = 1;
}

__global__ void fill_by_call(float *out)
{
    put(out);
}

static void repeats_in_a_function()
{
    float *buffer = allocate();
    for (int test = 0; test < 2; test++) {
        fill_by_call<<<1, COUNT + 1>>>(buffer);
        finish();
        DONE(gpudbg_forget_repeats());
    }
}

static void absent()
{
    gpudbg_session *session = nullptr;
    REQUIRE(gpudbg_open_session("fill", &session) == GPUDBG_ABSENT && !session);
    REQUIRE(gpudbg_assert_positive(session, -1, nullptr) == GPUDBG_ABSENT);
}

int main(int argc, char **argv)
{
#define SCENARIO(name)                        \
    if (argc == 2 && !strcmp(argv[1], #name)) \
    return name(), 0
    SCENARIO(own_events);
    SCENARIO(kernel_events);
    SCENARIO(assertions);
    SCENARIO(assertions_of_the_run);
    SCENARIO(accesses);
    SCENARIO(refusals);
    SCENARIO(trace);
    SCENARIO(together);
    SCENARIO(threads);
    SCENARIO(repeats_in_a_function);
    SCENARIO(absent);
    return 2;
}
