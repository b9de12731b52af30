#include "core/image/host_line.h"

#include "core/image/line_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    struct arena arena;
    struct image_bytes file;
    uint64_t address;
    const struct image_location *found;
};

static void run_search(void *context)
{
    struct search *search = context;
    struct cubin elf = cubin_open_any_elf(&search->arena, search->file);
    search->found = line_table_search(&search->arena, &elf, search->address);
}

static struct image_bytes map_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return (struct image_bytes){0};
    struct stat status;
    void *data =
        fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return data == MAP_FAILED ? (struct image_bytes){0} : (struct image_bytes){data, status.st_size};
}

struct host_line host_line_in_file(const char *path, uint64_t address)
{
    struct search search = {.file = map_file(path), .address = address};
    struct host_line line = {0};
    struct diag diag;
    if (!search.file.data)
        return line;
    if (arena_run(&search.arena, run_search, &search, &diag) && search.found && *search.found->file)
        line = (struct host_line){strdup(search.found->file), search.found->line};
    arena_release(&search.arena);
    munmap((void *)search.file.data, search.file.size);
    return line;
}
