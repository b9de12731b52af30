/* Hands out the hooks to programs that look the driver's functions up by name.
 *
 * glibc tells who is asking from the return address, which matters for RTLD_NEXT and RTLD_DEFAULT. So the
 * entry point is assembly, and jumps to the real dlsym() for every question that is not ours. */
#include "preload/compilers.h"
#include "preload/driver.h"
#include "preload/routes.h"

#include <dlfcn.h>

#ifndef __x86_64__
#error "the dlsym() entry point is written for x86-64"
#endif

/* A sanitizer's runtime asks us for the C library's functions as it starts, and until then calling one of
 * them, even strcmp(), crashes. So the way to the real dlsym() calls none. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_function(void *handle, const char *name);

/* Returned in two registers. */
struct answer {
    void *symbol;
    dlsym_function *ask; /* instead, if it is not NULL */
};

struct answer dlsym_answer(void *handle, const char *name, const void *caller);

__asm__(".text\n"
        ".globl dlsym\n"
        ".type dlsym, @function\n"
        "dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    mov (%rsp), %rdx\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    call dlsym_answer\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    test %rdx, %rdx\n"
        "    jz 1f\n"
        "    jmp *%rdx\n"
        "1:  ret\n"
        "    .cfi_endproc\n"
        ".size dlsym, . - dlsym\n");

BEFORE_SANITIZERS static dlsym_function *libc_dlsym(void)
{
    static dlsym_function *found;
    dlsym_function *function = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!function) {
        function = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        __atomic_store_n(&found, function, __ATOMIC_RELAXED);
    }
    return function;
}

void *real_dlsym(void *handle, const char *name)
{
    void *symbol = libc_dlsym()(handle, name);
    /* No tail call: RTLD_NEXT must mean the library after this one. */
    __asm__ volatile("" ::: "memory");
    return symbol;
}

/* A library that was opened with RTLD_LOCAL also sees what it depends on. */
static bool caller_depends_on(const void *caller, const char *name, const void *own)
{
    Dl_info info;
    void *library = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return false;
    void *symbol = real_dlsym(library, name);
    dlclose(library);
    return symbol && symbol != own;
}

/* Our own exports must not make a program believe in a driver that it would not have found. */
static struct answer answer_globally(const struct route *route, const void *caller)
{
    if (caller_depends_on(caller, route->name, route->hook) || real_dlsym(RTLD_NEXT, route->name))
        return (struct answer){.ask = libc_dlsym()};
    return (struct answer){0};
}

/* The driver's names and the compilers' start so. The C library has cuserid(). */
BEFORE_SANITIZERS static bool may_be_ours(const char *name)
{
    while (*name == '_')
        name++;
    return (name[0] == 'c' && name[1] == 'u' && name[2] < 'a') || (name[0] == 'n' && name[1] == 'v');
}

static struct answer answer_for_cuda(void *handle, const char *name, const void *caller)
{
    void *compiler = compilers_hook(name) && handle != RTLD_NEXT ? real_dlsym(handle, name) : NULL;
    if (compiler)
        return (struct answer){.symbol = compilers_stand_in(name, compiler)};
    const struct route *route = route_named(name);
    if (!route)
        return (struct answer){.ask = libc_dlsym()};
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return answer_globally(route, caller);
    void *drivers = driver_symbol(name), *found = real_dlsym(handle, name);
    if (found == route->hook)
        return answer_globally(route, caller);
    return (struct answer){.symbol = found && found == drivers ? route->hook : found};
}

BEFORE_SANITIZERS struct answer dlsym_answer(void *handle, const char *name, const void *caller)
{
    return name && may_be_ours(name) ? answer_for_cuda(handle, name, caller)
                                     : (struct answer){.ask = libc_dlsym()};
}
