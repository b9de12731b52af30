/* The cuLink calls. */
#include "core/image/join.h"
#include "sim/driver/program.h"

#include <elf.h>

struct CUlinkState_st {
    struct handle handle;
    struct jit_options options;
    struct list programs;
    struct text cubin;
};

CUresult link_create(unsigned count, CUjit_option *names, void **values, CUlinkState *link)
{
    struct jit_options options;
    TRY(jit_options_read(count, names, values, &options));
    TRY(GIVE(link, HANDLE_NEW(HANDLE_LINK, struct CUlinkState_st)));
    REQUIRE(*link, OUT_OF_MEMORY);
    (*link)->options = options;
    return CUDA_SUCCESS;
}

CUresult link_destroy(CUlinkState link)
{
    REQUIRE(handle_is(link, HANDLE_LINK), INVALID_HANDLE);
    LIST_EACH (struct program, program, link->programs)
        program_release(program);
    list_release(&link->programs);
    text_release(&link->cubin);
    handle_delete(link);
    return CUDA_SUCCESS;
}

/* Bad PTX is refused when it is added, not when the link is completed. */
static CUresult check_syntax(CUlinkState link, const struct program *program)
{
    for (uint32_t i = 0; i < program->code.parts.count; i++) {
        struct diag diag;
        struct ptx_module *ptx =
            ptx_parse(program->code.parts.items[i].ptx, program->code.parts.items[i].length, &diag);
        if (!ptx)
            return jit_options_report(&link->options, CUDA_ERROR_INVALID_PTX, diag.message);
        ptx_module_free(ptx);
    }
    return CUDA_SUCCESS;
}

CUresult link_add_data(CUlinkState link, CUjitInputType type, void *data, size_t size, const char *name,
                       unsigned count, CUjit_option *names, void **values)
{
    REQUIRE(handle_is(link, HANDLE_LINK), INVALID_HANDLE);
    struct jit_options options;
    TRY(jit_options_read(count, names, values, &options));
    /* Clients add this library whether or not they need it. device_runtime.c stands in for it. */
    if (type == CU_JIT_INPUT_LIBRARY && name && strstr(name, "cudadevrt"))
        return CUDA_SUCCESS;
    if (type != CU_JIT_INPUT_PTX && type != CU_JIT_INPUT_CUBIN && type != CU_JIT_INPUT_FATBINARY)
        return jit_options_report(&link->options, CUDA_ERROR_NOT_SUPPORTED,
                                  "the simulator links only PTX, cubins and fatbins");
    struct program *program;
    TRY(program_open(data, size ? size : IMAGE_UNSIZED, &link->options, &program));
    CUresult result = check_syntax(link, program);
    if (!result && !list_add(&link->programs, program))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (result)
        program_release(program);
    return result;
}

CUresult link_add_file(CUlinkState link, CUjitInputType type, const char *path, unsigned count,
                       CUjit_option *names, void **values)
{
    AUTO_TEXT struct text content = {0};
    TRY(program_read_file(path, &content));
    return link_add_data(link, type, content.data, content.length, path, count, names, values);
}

/* The real linker gives machine code, so whoever looks into the result must not simply find PTX. */
static void wrap_in_cubin(struct text *cubin, const struct image_part *ptx)
{
    enum { CUDA_OS_ABI = 0x41, CUDA_ABI_VERSION = 8, SECTIONS = 3 };
    static const char names[] = "\0.shstrtab\0" LINKED_PTX_SECTION;
    struct start {
        Elf64_Ehdr header;
        Elf64_Shdr sections[SECTIONS];
    };
    struct start start = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
                               CUDA_OS_ABI, CUDA_ABI_VERSION},
                   .e_type = ET_EXEC,
                   .e_machine = EM_CUDA,
                   .e_version = EV_CURRENT,
                   .e_flags = settings.arch << 8,
                   .e_shoff = sizeof(Elf64_Ehdr),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTIONS,
                   .e_shstrndx = 1},
        .sections[1] = {.sh_name = 1,
                        .sh_type = SHT_STRTAB,
                        .sh_offset = sizeof start,
                        .sh_size = sizeof names},
        .sections[2] = {.sh_name = sizeof "\0.shstrtab",
                        .sh_type = SHT_PROGBITS,
                        .sh_offset = sizeof start + sizeof names,
                        .sh_size = ptx->length},
    };
    text_append(cubin, (const char *)&start, sizeof start);
    text_append(cubin, names, sizeof names);
    text_append(cubin, ptx->ptx, ptx->length);
}

static bool join_programs(CUlinkState link, struct arena *arena, struct image_part *joined, struct diag *diag)
{
    size_t count = 0;
    LIST_EACH (struct program, program, link->programs)
        count += program->code.parts.count;
    if (count == 0)
        return diag_fail(diag, "nothing to link");
    AUTO_FREE struct image_part *parts = calloc(count, sizeof *parts);
    if (!parts)
        return diag_fail(diag, "out of memory");
    struct image_part *next = parts;
    LIST_EACH (struct program, program, link->programs)
        next = mempcpy(next, program->code.parts.items, program->code.parts.count * sizeof *parts);
    return image_join(arena, parts, count, joined, diag);
}

static bool is_complete(const struct image_part *joined, struct diag *diag)
{
    struct ptx_module *ptx = ptx_parse(joined->ptx, joined->length, diag);
    if (!ptx)
        return false;
    bool has_all = program_check_functions(ptx, diag);
    ptx_module_free(ptx);
    return has_all;
}

CUresult link_complete(CUlinkState link, void **cubin, size_t *size)
{
    REQUIRE(handle_is(link, HANDLE_LINK), INVALID_HANDLE);
    struct arena arena = {0};
    struct image_part joined;
    struct diag diag;
    bool is_joined = join_programs(link, &arena, &joined, &diag) && is_complete(&joined, &diag);
    text_release(&link->cubin);
    if (is_joined)
        wrap_in_cubin(&link->cubin, &joined);
    arena_release(&arena);
    if (!is_joined)
        return jit_options_report(&link->options, CUDA_ERROR_UNKNOWN, diag.message);
    REQUIRE(!link->cubin.failed, OUT_OF_MEMORY);
    if (size)
        *size = link->cubin.length;
    return jit_options_report(&link->options, GIVE(cubin, link->cubin.data), "");
}
