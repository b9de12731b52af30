/* For writing a tool: a shared library, named in GPUDBG_TOOLS, that looks at kernels and adds calls to them.
 *
 * It defines `gpudbg_tool_main` with GPUDBG_TOOL(), and links nothing of gpudbg's. No two callbacks run at
 * once. A callback's arguments, and all that they point to, last until it returns. Later releases only add
 * members at the end of these structures, so take each by its pointer and never copy one to give it back. */
#ifndef GPUDBG_TOOL_H
#define GPUDBG_TOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A release loads the tools of its own version and of all earlier ones. */
#define GPUDBG_TOOL_API_VERSION 1

/* ---- Looking at code ---- */

typedef struct gpudbg_register {
    const char *name; /* "%f3" */
    const char *type; /* "f32", "pred" */
    unsigned bits;    /* 1 for a predicate */
    int predicate;    /* its number among the function's predicates, or -1 */
} gpudbg_register;

typedef enum gpudbg_operand_kind {
    GPUDBG_OPERAND_NONE,
    GPUDBG_OPERAND_REGISTER,
    GPUDBG_OPERAND_SPECIAL, /* %tid.x */
    GPUDBG_OPERAND_INTEGER,
    GPUDBG_OPERAND_FLOAT,
    GPUDBG_OPERAND_MEMORY, /* `reg` or `name`, if either, plus `integer` */
    GPUDBG_OPERAND_NAME,   /* of a variable, a function or a label */
    GPUDBG_OPERAND_GROUP,  /* a vector, a call's list, or a pair of results */
    GPUDBG_OPERAND_OTHER
} gpudbg_operand_kind;

typedef struct gpudbg_operand {
    gpudbg_operand_kind kind;
    const char *text;
    const gpudbg_register *reg; /* or NULL */
    const char *name;           /* or NULL */
    bool is_negated;
    int64_t integer;
    double real;
    size_t element_count; /* of a group */
    const struct gpudbg_operand *const *elements;
} gpudbg_operand;

typedef enum gpudbg_space {
    GPUDBG_SPACE_NONE,
    GPUDBG_SPACE_LOCAL,
    GPUDBG_SPACE_GENERIC,
    GPUDBG_SPACE_GLOBAL,
    GPUDBG_SPACE_SHARED,
    GPUDBG_SPACE_CONSTANT,
    GPUDBG_SPACE_GLOBAL_TO_SHARED,
    GPUDBG_SPACE_SURFACE,
    GPUDBG_SPACE_TEXTURE,
    GPUDBG_SPACE_SHARED_TO_GLOBAL,
    GPUDBG_SPACE_PARAMETER
} gpudbg_space;

typedef struct gpudbg_instr {
    const char *text; /* on one line, with its guard and without its semicolon */
    size_t index;     /* in its function */
    size_t offset;    /* in bytes, in the module's PTX */
    unsigned ptx_line;
    const char *file; /* NULL without line information. For a header's inline function, that of its caller */
    unsigned line;
    const char *opcode, *short_opcode; /* "ld.global.v4.f32" and "ld" */
    const gpudbg_register *guard;      /* or NULL */
    bool is_guard_negated;
    bool is_guard_uniform; /* it has a guard, which provably is the same in all of a warp's threads */
    gpudbg_space space;
    bool is_load, is_store; /* both for an atomic or a copy */
    bool is_extended;       /* its address has 64 bits */
    unsigned size;          /* of its access, in bytes for each thread; 0 if that is not fixed */
    size_t address_count;   /* for gpudbg_pass_address() */
    size_t operand_count;
    size_t block; /* the index of its basic block */
} gpudbg_instr;

typedef struct gpudbg_block {
    size_t first, instr_count;
    size_t successor_count;
    const size_t *successors;
} gpudbg_block;

typedef struct gpudbg_function {
    const char *name, *demangled_name;
    bool is_kernel;
    bool is_defined;                      /* false for the system's, such as vprintf, which have no code */
    const struct gpudbg_function *kernel; /* the one that is being rewritten */
    size_t instr_count, block_count, register_count, callee_count;
    const gpudbg_instr *const *instrs;
    const gpudbg_block *const *blocks;
    const gpudbg_register *const *registers;
    const struct gpudbg_function *const *callees; /* those that it calls, or may call through a pointer */
} gpudbg_function;

/* Out of range, its kind is GPUDBG_OPERAND_NONE. */
const gpudbg_operand *gpudbg_operand_at(const gpudbg_instr *instr, size_t index);
/* NULL if the function uses none of that name. */
const gpudbg_register *gpudbg_find_register(const gpudbg_function *function, const char *name);
const char *gpudbg_space_name(gpudbg_space space);
/* One line: the prefix, which may be NULL, the index, the PTX line and the text. */
void gpudbg_print(FILE *to, const char *prefix, const gpudbg_instr *instr);
/* Several lines, with all that is known of it. */
void gpudbg_print_decoded(FILE *to, const gpudbg_instr *instr);

/* ---- Changing code, from the `function` callback ----
 *
 * No call here fails. A mistake is reported when the callback has returned, and the kernel then runs as it
 * was. */

typedef struct gpudbg_call gpudbg_call;
typedef enum gpudbg_position { GPUDBG_BEFORE, GPUDBG_AFTER } gpudbg_position;

/* Calls a function of the tool's device code, whether or not the instruction's guard holds. Calls at one
 * position run in the order inserted. One after a branch runs only if the branch is not taken. */
gpudbg_call *gpudbg_insert_call(const gpudbg_instr *instr, const char *function, gpudbg_position position);
void gpudbg_remove(const gpudbg_instr *instr);

enum { GPUDBG_LAUNCH_VALUES = 14 };

/* Each of these adds an argument. These have 32 bits: */
void gpudbg_pass_guard(gpudbg_call *call); /* 1 if the instruction runs, else 0 */
void gpudbg_pass_predicate(gpudbg_call *call, const gpudbg_register *predicate);
void gpudbg_pass_predicates(gpudbg_call *call, unsigned word); /* those numbered from 32 * word, from bit 0 */
void gpudbg_pass_u32(gpudbg_call *call, uint32_t value);
void gpudbg_pass_launch_u32(gpudbg_call *call, unsigned slot); /* see gpudbg_set_launch_value() */
void gpudbg_pass_constant_word(gpudbg_call *call, const char *variable, uint32_t offset);
void gpudbg_pass_parameter_word(gpudbg_call *call, uint32_t offset); /* among all of the kernel's */
/* These have 64: */
void gpudbg_pass_u64(gpudbg_call *call, uint64_t value);
void gpudbg_pass_launch_u64(gpudbg_call *call, unsigned slot);
void gpudbg_pass_address(gpudbg_call *call, size_t index); /* generic, as the instruction uses it */
void gpudbg_pass_state(gpudbg_call *call);                 /* a pointer to the tool's `state_size` bytes */
void gpudbg_pass_channel(gpudbg_call *call);               /* for gpudbg_send(), in tool_device.h */
/* 64 bits for a register that has as many, else 32, with zeroes above a narrower one's. */
void gpudbg_pass_register(gpudbg_call *call, const gpudbg_register *reg);

/* Puts the function's result into a register, if the instruction's guard holds. Its size is as above. */
void gpudbg_write_result(gpudbg_call *call, const gpudbg_register *reg);

/* ---- Launches ---- */

typedef struct gpudbg_launch {
    const char *name, *demangled_name; /* the first is NULL if it is not known */
    uint64_t number;
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    bool is_instrumented; /* false if the original runs */
    bool is_in_graph;
} gpudbg_launch;

/* From `before_launch`. A value stays for the tool's later launches, and is 0 at first. False for a bad slot.
 */
bool gpudbg_set_launch_value(const gpudbg_launch *launch, unsigned slot, uint64_t value);
/* From `after_launch`. Waits for the launch, or its whole graph, and hands the tool its records; other
 * callbacks may run meanwhile. False if the launch failed. */
bool gpudbg_wait(const gpudbg_launch *launch);
/* Waits likewise, then copies out the tool's state and sets that to zeroes. False, with zeroes, if it cannot.
 * In a graph, the first kernel's call gets what all of them did. */
bool gpudbg_take_state(const gpudbg_launch *launch, void *to);

/* ---- The tool ---- */

typedef struct gpudbg_module {
    const void *handle;  /* a CUmodule or a CUlibrary */
    const char *refusal; /* why its kernels cannot be instrumented, or NULL */
} gpudbg_module;

typedef struct gpudbg_driver_call {
    const char *name;   /* "cuMemAlloc" */
    const char *symbol; /* "cuMemAlloc_v2" */
    bool has_returned;
    int result; /* a CUresult, once it has returned */
} gpudbg_driver_call;

/* Any member but the first may be 0. */
typedef struct gpudbg_tool {
    unsigned api_version;
    /* PTX with `extern "C" __device__ __noinline__` functions: as text, or in a file that is found from the
     * tool's own folder. */
    const char *device_code, *device_code_file;
    size_t state_size;  /* bytes of device memory in each context, zeroes at first */
    size_t record_size; /* of what the device sends */

    void (*start)(void); /* it must make no call of CUDA's or of gpudbg.h */
    void (*exit)(void);
    void (*module_load)(const gpudbg_module *module);
    /* For each kernel that is rewritten: first with the kernel, then with each function that it reaches. */
    void (*function)(const gpudbg_function *function);
    void (*before_launch)(const gpudbg_launch *launch);
    void (*after_launch)(const gpudbg_launch *launch);   /* it has been sent, and may not have run */
    void (*driver_call)(const gpudbg_driver_call *call); /* before and after each that gpudbg stands in for */
    void (*record)(const void *record);                  /* it must make no CUDA call */
} gpudbg_tool;

extern const gpudbg_tool gpudbg_tool_main;

#define GPUDBG_TOOL(...) \
    const gpudbg_tool gpudbg_tool_main = {.api_version = GPUDBG_TOOL_API_VERSION, __VA_ARGS__}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
