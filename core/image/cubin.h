/* A cubin is an ELF file of machine code, with NVIDIA's notes on how it was made. */
#pragma once

#include "core/image/image.h"

#include <elf.h>

struct cubin_section {
    const char *name;
    struct image_bytes bytes;
};

struct cubin {
    Elf64_Ehdr header;
    struct cubin_section *sections;
    uint32_t section_count;
};

bool cubin_is_magic(const void *image, size_t size);
bool cubin_measure(struct image_bytes *cubin, struct diag *diag);

/* Whatever takes an arena needs it running, and fails through it. */
struct cubin cubin_open(struct arena *arena, struct image_bytes bytes);
/* The sections of a program or a library for the host are read in the same way. */
struct cubin cubin_open_any_elf(struct arena *arena, struct image_bytes bytes);
/* Empty when there is no such section. */
struct image_bytes cubin_section(const struct cubin *cubin, const char *name);

struct image_arch cubin_arch(const struct cubin *cubin);
/* The target of the PTX that it was made from: 75 for `arch=compute_75,code=sm_86`. */
unsigned cubin_source_arch(const struct cubin *cubin);
/* The arguments of the first ptxas run that went into it, or "". */
const char *cubin_ptxas_arguments(const struct cubin *cubin);
bool cubin_defines(const struct cubin *cubin, const char *function);
void cubin_list_symbols(struct arena *arena, const struct cubin *cubin, struct image_code *code);
