#include "sim/driver/program.h"

#include "core/image/cubin.h"
#include "core/image/join.h"
#include "core/session/names.h"
#include "sim/driver/device_runtime.h"

#include <errno.h>
#include <stdio.h>

enum { DEFAULT_REGISTERS = 32 };

/* ---- Options and logs ---- */

CUresult jit_options_read(unsigned count, const CUjit_option *names, void **values,
                          struct jit_options *options)
{
    *options = (struct jit_options){0};
    REQUIRE(count == 0 || (names && values), INVALID_VALUE);
    const char **symbols = NULL;
    void **addresses = NULL;
    unsigned symbol_count = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned number = (unsigned)(uintptr_t)values[i];
        switch (names[i]) {
        case CU_JIT_INFO_LOG_BUFFER:
            options->info_log = values[i];
            break;
        case CU_JIT_ERROR_LOG_BUFFER:
            options->error_log = values[i];
            break;
        case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
            options->info_capacity = number;
            options->info_size = &values[i];
            break;
        case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
            options->error_capacity = number;
            options->error_size = &values[i];
            break;
        case CU_JIT_WALL_TIME:
            options->wall_time = &values[i];
            break;
        case CU_JIT_MAX_REGISTERS:
            options->max_registers = number;
            break;
        case CU_JIT_GLOBAL_SYMBOL_NAMES:
            symbols = values[i];
            break;
        case CU_JIT_GLOBAL_SYMBOL_ADDRESSES:
            addresses = values[i];
            break;
        case CU_JIT_GLOBAL_SYMBOL_COUNT:
            symbol_count = number;
            break;
        default:
            REQUIRE((unsigned)names[i] < CU_JIT_NUM_OPTIONS, INVALID_VALUE);
        }
    }
    for (unsigned i = 0; symbols && addresses && i < symbol_count; i++)
        if (symbols[i] && same_text(symbols[i], HOST_KERNEL_SYMBOL))
            options->host_kernel = addresses[i];
    return CUDA_SUCCESS;
}

static void write_log(char *log, size_t capacity, void **size, const char *message)
{
    if (!log || capacity == 0)
        return;
    snprintf(log, capacity, "%s", message);
    *size = (void *)strlen(log);
}

CUresult jit_options_report(const struct jit_options *options, CUresult result, const char *message)
{
    write_log(options->info_log, options->info_capacity, options->info_size, "");
    write_log(options->error_log, options->error_capacity, options->error_size, message);
    if (options->wall_time)
        *options->wall_time = NULL; /* read as a float: no time at all */
    if (result == CUDA_ERROR_INVALID_PTX && !options->error_log)
        complain("%s", message);
    return result;
}

CUresult program_read_file(const char *path, struct text *content)
{
    REQUIRE(path, INVALID_VALUE);
    if (text_add_file(content, path))
        return CUDA_SUCCESS;
    return errno == ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_FILE_NOT_FOUND;
}

/* ---- Choosing the code ---- */

struct linked_search {
    struct image_code *code;
    struct image_bytes cubin;
};

static void add_linked_part(void *context)
{
    struct linked_search *search = context;
    struct arena *arena = &search->code->arena;
    struct cubin cubin = cubin_open(arena, search->cubin);
    struct image_bytes text = cubin_section(&cubin, LINKED_PTX_SECTION);
    if (!text.size)
        return;
    struct image_part part = {.ptx = arena_string(arena, (const char *)text.data, text.size),
                              .length = text.size};
    VEC_PUSH(arena, search->code->parts, part);
    search->code->has_cubin = false;
}

static bool is_from_our_linker(const void *image, size_t size, struct image_code *code)
{
    struct linked_search search = {code, {image, size}};
    return image_identify(image, size) == IMAGE_CUBIN &&
           arena_run(&code->arena, add_linked_part, &search, NULL) && code->parts.count > 0;
}

static void refuse_machine_code(const struct image_code *code, const struct diag *diag)
{
    AUTO_FREE char *name = code->kernels.count ? demangle(code->kernels.items[0].name) : NULL;
    complain("cannot run the machine code of %s%.300s: %s",
             code->kernels.count > 1 ? "the module that has " : "", name ? name : "a module", diag->message);
}

static CUresult select_code(const void *image, size_t size, struct image_code *code, struct diag *diag)
{
    const char *bytes = image;
    if (size > 2 && bytes[0] == '\xef' && bytes[1] == '\xbb' && bytes[2] == '\xbf') {
        diag_fail(diag, "the PTX starts with a byte-order mark");
        return CUDA_ERROR_INVALID_IMAGE;
    }
    switch (image_select(image, size, settings.arch, code, diag)) {
    case IMAGE_OK:
        return CUDA_SUCCESS;
    case IMAGE_NO_PTX:
        if (is_from_our_linker(image, size, code))
            return CUDA_SUCCESS;
        refuse_machine_code(code, diag);
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    case IMAGE_NO_CODE:
        return image_identify(image, size) == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX
                                                        : CUDA_ERROR_NO_BINARY_FOR_GPU;
    default:
        return CUDA_ERROR_INVALID_IMAGE;
    }
}

CUresult program_open(const void *image, size_t size, const struct jit_options *options, struct program **out)
{
    REQUIRE(image, INVALID_VALUE);
    struct program *program = calloc(1, sizeof *program);
    REQUIRE(program, OUT_OF_MEMORY);
    program->references = 1;
    program->host_kernel = options->host_kernel;
    struct diag diag;
    CUresult result = select_code(image, size, &program->code, &diag);
    if (result) {
        program_release(program);
        return jit_options_report(options, result, diag.message);
    }
    unsigned stored_limit = program->code.parts.items[0].options.max_registers;
    program->max_registers = options->max_registers ? options->max_registers : stored_limit;
    *out = program;
    return jit_options_report(options, CUDA_SUCCESS, "");
}

void program_release(struct program *program)
{
    if (!program || --program->references > 0)
        return;
    if (program->outline)
        exec_module_free(program->outline);
    LIST_EACH (void, memory, program->outline_memory)
        free(memory);
    list_release(&program->outline_memory);
    if (program->ptx)
        ptx_module_free(program->ptx);
    image_code_release(&program->code);
    image_code_release(&program->assembled);
    free(program);
}

/* ---- Compiling ---- */

static struct ptx_module *parse(struct image_code *code, struct diag *diag)
{
    struct image_part part = code->parts.items[0];
    if (code->parts.count > 1 && !image_join(&code->arena, code->parts.items, code->parts.count, &part, diag))
        return NULL;
    const struct image_part with_library[] = {part, device_runtime()};
    if (device_runtime_is_needed(&part) &&
        !image_join(&code->arena, with_library, COUNT_OF(with_library), &part, diag))
        return NULL;
    return ptx_parse(part.ptx, part.length, diag);
}

static CUresult refuse_ptx(struct text *log, const struct diag *diag)
{
    text_format(log, "bad PTX, line %u: %s", diag->line, diag->message);
    return CUDA_ERROR_INVALID_PTX;
}

/* What a GPU's driver links in by itself. The executor names any of them that it lacks, when it is called. */
static bool is_provided(const char *name)
{
    return same_text(name, "vprintf") || same_text(name, "malloc") || same_text(name, "free") ||
           starts_with(name, "__") || starts_with(name, "cuda");
}

static bool is_missing(const struct ptx_operand *operand)
{
    if (operand->kind != PTX_OPERAND_SYMBOL || operand->symbol->kind != PTX_SYM_FUNCTION)
        return false;
    const struct ptx_function *function = operand->symbol->function;
    return !function->is_defined && !function->alias_of && !is_provided(operand->symbol->name);
}

static bool check_uses(const struct ptx_function *function, struct diag *diag)
{
    PTX_EACH_INSTR (instr, function->body) {
        for (uint32_t i = 0; i < instr->count; i++) {
            if (!is_missing(&instr->operands[i]))
                continue;
            diag_fail(diag, "the function %s is not defined", instr->operands[i].symbol->name);
            diag->line = instr->line;
            return false;
        }
    }
    return true;
}

bool program_check_functions(const struct ptx_module *ptx, struct diag *diag)
{
    for (uint32_t i = 0; i < ptx->functions.count; i++)
        if (!check_uses(ptx->functions.items[i], diag))
            return false;
    return true;
}

/* CUDA 12.2 has PTX 8.2, and 13.0 has 9.0. */
static unsigned newest_ptx_version(void)
{
    return (unsigned)(settings.driver_version / 1000 - 4) * 10 + settings.driver_version % 100 / 10;
}

static CUresult check(struct program *program, const struct ptx_module *ptx, struct text *log)
{
    const char *no_jit = getenv("CUDA_DISABLE_PTX_JIT");
    if (!program->code.has_cubin && no_jit && same_text(no_jit, "1"))
        return CUDA_ERROR_JIT_COMPILATION_DISABLED;
    if (!program->code.has_cubin && ptx->version > newest_ptx_version()) {
        text_format(log, "unsupported .version %u.%u", ptx->version / 10, ptx->version % 10);
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    }
    if (ptx->undeclared.line)
        return refuse_ptx(log, &ptx->undeclared);
    struct diag diag;
    if (!program_check_functions(ptx, &diag))
        return refuse_ptx(log, &diag);
    if (!settings.ptxas || program->code.has_cubin)
        return CUDA_SUCCESS;
    return ptxas_assemble(ptx, program->max_registers, &program->assembled, log);
}

CUresult program_compile(struct program *program, const struct jit_options *options)
{
    if (program->ptx)
        return CUDA_SUCCESS;
    AUTO_TEXT struct text log = {0};
    struct diag diag = {0};
    struct ptx_module *ptx = parse(&program->code, &diag);
    CUresult result = ptx ? check(program, ptx, &log) : refuse_ptx(&log, &diag);
    if (!result)
        program->ptx = ptx;
    else if (ptx)
        ptx_module_free(ptx);
    return jit_options_report(options, result, result ? text_string(&log) : "");
}

static bool allocate_for_outline(void *context, uint64_t size, bool managed, struct exec_range *range)
{
    (void)managed;
    struct program *program = context;
    void *memory = aligned_alloc(256, align_up(size + 1, 256));
    if (!memory || !list_add(&program->outline_memory, memory)) {
        free(memory);
        return false;
    }
    *range = (struct exec_range){.address = (uintptr_t)memory, .size = size, .host = memory};
    return true;
}

struct exec_module *program_outline(struct program *program)
{
    struct diag diag;
    if (!program->outline)
        program->outline =
            exec_module_load(program->ptx, &(struct exec_loader){allocate_for_outline, program}, &diag);
    return program->outline;
}

struct kernel_needs program_needs(const struct program *program, const struct exec_kernel_info *kernel)
{
    const struct image_kernel *machine_code =
        image_find_kernel(program->code.has_cubin ? &program->code : &program->assembled, kernel->name);
    if (machine_code && machine_code->registers)
        return (struct kernel_needs){machine_code->registers, machine_code->stack_bytes};
    unsigned limit = kernel->max_registers ? kernel->max_registers : program->max_registers;
    return (struct kernel_needs){limit && limit < DEFAULT_REGISTERS ? limit : DEFAULT_REGISTERS,
                                 kernel->local_bytes};
}
