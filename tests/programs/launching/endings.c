/* Ways for a process to end just after a kernel has, with no synchronisation that would show its finding.
 * ENDING in the environment says how, and the scenario says from where. */
#include "rig.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IS(name) (strcmp(how, name) == 0)

static const char read_only[] = "a write here faults";

static void ignore(int number)
{
    (void)number;
}

/* As Python's faulthandler does. */
static void pass_on(int number)
{
    signal(number, SIG_DFL);
}

/* Linux gives the signal to the main thread, yet the sender never goes on. */
static void *terminate(void *unused)
{
    kill(getpid(), SIGTERM);
    syscall(SYS_exit_group, 0);
    return unused;
}

static void end(void *unused)
{
    (void)unused;
    const char *how = getenv("ENDING");
    REQUIRE(how);
    char *words[] = {"true", NULL}, *none[] = {NULL};
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (IS("handled_abort"))
        signal(SIGABRT, ignore);
    if (IS("abort") || IS("handled_abort"))
        abort();
    assert(!IS("assert"));
    if (IS("handled_crash"))
        signal(SIGSEGV, pass_on);
    if (IS("crash") || IS("handled_crash"))
        *(volatile char *)read_only = 0;
    if (IS("kill"))
        kill(getpid(), SIGKILL);
    if (IS("raise"))
        raise(SIGKILL);
    if (IS("terminate") && sigqueue(getpid(), SIGTERM, (union sigval){0}) == 0)
        pause();
    if (IS("terminate_from_a_thread") && pthread_create(&(pthread_t){0}, NULL, terminate, NULL) == 0)
        pause();
    if (IS("_exit"))
        _exit(0);
    if (IS("quick_exit"))
        quick_exit(0);
    if (IS("execlp"))
        execlp("sh", "sh", "-c", "exec true", NULL);
    if (IS("execle"))
        execle("/bin/sh", "sh", "-c", "exit $#", NULL, none);
    if (IS("execvp") && execv("/absent", words))
        execvp("true", words);
    fail(__LINE__, "the process has not ended", 0);
}

static void host_function(void)
{
    start();
    launch(function("fill"), risky, NULL, new_buffer(), 5);
    CHECK(cuLaunchHostFunc(NULL, end, NULL));
    pause();
}

static void call_back(CUstream stream, CUresult result, void *data)
{
    (void)stream;
    (void)result;
    end(data);
}

static void callback(void)
{
    start();
    launch(function("fill"), risky, NULL, new_buffer(), 5);
    CHECK(cuStreamAddCallback(NULL, call_back, NULL, 0));
    CHECK(cuCtxSynchronize());
}

static void host_node(void)
{
    start();
    CUstream stream = new_stream();
    CUdeviceptr out = new_buffer();
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(function("fill"), risky, stream, out, 5);
    CHECK(cuLaunchHostFunc(stream, end, NULL));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuCtxSynchronize());
}

static void polling(void)
{
    start();
    volatile unsigned *flag;
    CHECK(cuMemHostAlloc((void **)&flag, BYTES, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    CUfunction fill = function("fill");
    launch(fill, risky, NULL, new_buffer(), 5);
    launch(fill, 1, NULL, (uintptr_t)flag, 1);
    while (!*flag)
        usleep(10);
    end(NULL);
}

static void unwaited(void)
{
    start();
    launch(function("fill"), risky, NULL, new_buffer(), 5);
    end(NULL);
}

static void handlers_are_unseen(void)
{
    struct sigaction old;
    start();
    launch(function("fill"), risky, NULL, new_buffer(), 5);
    REQUIRE(sigaction(SIGTERM, NULL, &old) == 0 && old.sa_handler == SIG_DFL && !(old.sa_flags & SA_SIGINFO));
    REQUIRE(signal(SIGTERM, ignore) == SIG_DFL && raise(SIGTERM) == 0);
    REQUIRE(signal(SIGTERM, SIG_DFL) == ignore && signal(SIGTERM, SIG_IGN) == SIG_DFL && raise(SIGTERM) == 0);
}

static void endless_kernel(void)
{
    start();
    CUdeviceptr out = new_buffer(), flag = new_buffer();
    launch(function("fill"), COUNT, NULL, out, 5);
    CHECK(cuCtxSynchronize());
    CHECK(cuLaunchKernel(function("await"), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, &flag}, NULL));
}

static void launch_unwaited(void)
{
    launch(function("fill"), COUNT, NULL, new_buffer(), 5);
}

/* The handler is older than gpudbg's, and so runs after it. */
static void launch_at_exit(void)
{
    CHECK(cuInit(0));
    atexit(launch_unwaited);
    start();
    launch_unwaited();
}

static pthread_t main_thread;

static void *work(void *unused)
{
    pthread_join(main_thread, NULL);
    start();
    launch(function("fill"), risky, NULL, new_buffer(), 5); /* after main */
    CHECK(cuCtxSynchronize());
    puts("ok");
    return unused;
}

static void main_leaves(void)
{
    main_thread = pthread_self();
    pthread_create(&(pthread_t){0}, NULL, work, NULL);
    pthread_exit(NULL);
}

static void main_leaves_a_kernel(void)
{
    endless_kernel();
    alarm(1);
    pthread_exit(NULL);
}

static CUdeviceptr owned;

static void free_owned(void)
{
    cuMemFree(owned);
}

static void freed_late(void)
{
    if (risky == COUNT)
        atexit(free_owned);
    start();
    launch(function("fill"), COUNT, NULL, owned = new_buffer(), 5);
}

static void release_context(void)
{
    cuDevicePrimaryCtxRelease(0);
}

/* A runtime's exit handler ends the context, and no later free reaches the driver. */
static void released_at_exit(void)
{
    CHECK(cuInit(0));
    atexit(release_context);
    start();
    CUdeviceptr buffer = new_buffer();
    owned = risky == COUNT ? buffer : 0;
    launch(function("fill"), COUNT, NULL, buffer, 5);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(host_function),  SCENARIO(callback),
        SCENARIO(host_node),      SCENARIO(polling),
        SCENARIO(unwaited),       SCENARIO(handlers_are_unseen),
        SCENARIO(endless_kernel), SCENARIO(launch_at_exit),
        SCENARIO(main_leaves),    SCENARIO(main_leaves_a_kernel),
        SCENARIO(freed_late),     SCENARIO(released_at_exit),
    };
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
