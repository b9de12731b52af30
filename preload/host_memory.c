#include "preload/host_memory.h"

#include "core/base/text.h"

#include <link.h>
#include <stdio.h>

static int holds(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - part->p_vaddr < part->p_memsz)
            return 1;
    return 0;
}

/* A line of /proc/self/maps, after its range. The driver's own mappings are unreadable, or of a device. */
static const char *name_mapping(const char *line)
{
    if (!starts_with(line, " r") || strstr(line, " /dev/") || strstr(line, " /memfd:"))
        return NULL;
    if (strstr(line, " [stack]"))
        return "the host's stack";
    if (strstr(line, " [heap]"))
        return "the host's heap, from malloc or new";
    return strchr(line, '/') ? "a file that the host has mapped"
                             : "the host's memory, from malloc, new or mmap, or a thread's stack";
}

const char *host_memory_at(uint64_t address)
{
    if (dl_iterate_phdr(holds, (void *)address))
        return "a global or static variable of the host";
    FILE *maps = fopen("/proc/self/maps", "re");
    AUTO_FREE char *line = NULL;
    const char *name = NULL;
    for (size_t room = 0; maps && !name && getline(&line, &room, maps) > 0;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        name = address >= start && address < end ? name_mapping(rest) : NULL;
    }
    if (maps)
        fclose(maps);
    return name;
}
