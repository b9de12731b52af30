#include "sim/driver/ipc.h"

#include "sim/driver/context.h"
#include "sim/driver/value.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a handle's bytes hold. The inode tells the file from a later one with the same descriptor. */
struct ticket {
    int32_t process, file;
    uint64_t inode, file_size;
    uint64_t offset, size;
    enum { TICKET_MEMORY = 1, TICKET_EVENT } kind;
    CUdevice device;
};
_Static_assert(sizeof(struct ticket) <= CU_IPC_HANDLE_SIZE, "a ticket fits in a handle");

static CUresult write_ticket(char *handle, int file, struct ticket ticket)
{
    struct stat status;
    REQUIRE(fstat(file, &status) == 0, OPERATING_SYSTEM);
    ticket.process = getpid();
    ticket.file = file;
    ticket.inode = status.st_ino;
    ticket.file_size = (uint64_t)status.st_size;
    memset(handle, 0, CU_IPC_HANDLE_SIZE);
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

static CUresult read_ticket(const char *handle, unsigned kind, struct ticket *ticket)
{
    memcpy(ticket, handle, sizeof *ticket);
    REQUIRE(ticket->kind == kind && ticket->size > 0 &&
                span_holds((struct span){0, ticket->file_size}, ticket->offset, ticket->size),
            INVALID_HANDLE);
    REQUIRE(ticket->process != getpid(), INVALID_CONTEXT);
    return CUDA_SUCCESS;
}

/* -1 if the exporter, or what it exported, has gone. */
static int open_ticket(const struct ticket *ticket)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->process, ticket->file);
    bool is_same = stat(path, &status) == 0 && status.st_ino == ticket->inode &&
                   (uint64_t)status.st_size == ticket->file_size;
    return is_same ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

/* ---- Memory. As on a GPU, the importer maps the whole block round the allocation. ---- */

static bool is_exportable(const struct allocation *allocation)
{
    return allocation && memory_kind(allocation) == MEMORY_DEVICE && !allocation->is_freed;
}

/* The bytes move to the file, so nothing may be writing them. */
static CUresult share_block(CUdeviceptr address)
{
    while (address_space_is_in_use())
        value_pause();
    const struct allocation *allocation = memory_find(address);
    REQUIRE(is_exportable(allocation), INVALID_VALUE);
    struct block *block = allocation->block;
    REQUIRE(block->export.size || address_space_share(block->span, &block->export), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult ipc_export_memory(CUipcMemHandle *handle, CUdeviceptr address)
{
    REQUIRE(handle && is_exportable(memory_find(address)), INVALID_VALUE);
    if (!memory_find(address)->block->export.size)
        TRY(share_block(address));
    const struct allocation *allocation = memory_find(address);
    const struct block *block = allocation->block;
    return write_ticket(handle->reserved, block->export.file,
                        (struct ticket){.offset = allocation->span.address - block->span.address,
                                        .size = allocation->size,
                                        .kind = TICKET_MEMORY,
                                        .device = block->device});
}

static struct allocation *find_import(const struct heap *heap, const struct ticket *ticket)
{
    LIST_EACH (struct block, block, heap->blocks) {
        struct allocation *allocation = memory_find_base(block->span.address + ticket->offset);
        if (block->imported_inode == ticket->inode && allocation && allocation->size == ticket->size)
            return allocation;
    }
    return NULL;
}

static CUresult import(struct heap *heap, const struct ticket *ticket, int file, struct allocation **out)
{
    struct allocation *allocation = heap_place(heap, ticket->file_size, ticket->offset, ticket->size);
    REQUIRE(allocation, OUT_OF_MEMORY);
    struct block *block = allocation->block;
    if (!address_space_map_shared(block->span, (struct backing){.file = file})) {
        heap_free(allocation);
        return CUDA_ERROR_MAP_FAILED;
    }
    block->imported_inode = ticket->inode;
    block->device = ticket->device;
    *out = allocation;
    return CUDA_SUCCESS;
}

CUresult ipc_open_memory(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
    struct ticket ticket;
    TRY(read_ticket(handle.reserved, TICKET_MEMORY, &ticket));
    REQUIRE(ticket.file_size % BLOCK_BYTES == 0, INVALID_HANDLE);
    struct heap *heap = &context_current()->imported_heap;
    struct allocation *allocation = find_import(heap, &ticket);
    if (!allocation) {
        int file = open_ticket(&ticket);
        REQUIRE(file >= 0, INVALID_HANDLE);
        CUresult result = import(heap, &ticket, file, &allocation);
        close(file);
        TRY(result);
    }
    allocation->block->times_opened++;
    *address = allocation->span.address;
    return CUDA_SUCCESS;
}

CUresult ipc_close_memory(CUdeviceptr address)
{
    TRY(context_drain(context_current()));
    struct allocation *allocation = memory_find_base(address);
    REQUIRE(allocation && memory_kind(allocation) == MEMORY_IMPORTED, INVALID_VALUE);
    if (--allocation->block->times_opened == 0)
        heap_free(allocation);
    return CUDA_SUCCESS;
}

/* ---- Events. Each process has one file of them. Queued work may outlive an event, so no file is ever
 * unmapped, and no place in one is used twice. ---- */

struct shared_event {
    _Atomic uint64_t recorded, completed;
};

enum { EVENT_FILE_BYTES = 64 << 20 };

struct event_file {
    uint64_t inode;
    struct shared_event *events;
};

static struct shared_event *map_events(int file)
{
    void *events = mmap(NULL, EVENT_FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    return events == MAP_FAILED ? NULL : events;
}

static CUresult note_earlier_record(CUevent event)
{
    CUstream stream = queue_new_stream(event->context, CU_STREAM_NON_BLOCKING);
    REQUIRE(stream, OUT_OF_MEMORY);
    CUresult result = queue_add_marker(stream, event->marker);
    if (!result)
        result = ipc_note_record(event, stream);
    queue_destroy_stream(stream);
    return result;
}

CUresult ipc_export_event(CUipcEventHandle *handle, CUevent event)
{
    static struct backing own;
    static struct shared_event *events;
    static size_t count;
    REQUIRE(handle_is(event, HANDLE_EVENT), INVALID_HANDLE);
    REQUIRE(handle && event->flags & CU_EVENT_INTERPROCESS, INVALID_VALUE);
    REQUIRE(own.size || address_space_create_file(EVENT_FILE_BYTES, &own), OUT_OF_MEMORY);
    events = events ? events : map_events(own.file);
    REQUIRE(events && (event->shared || count < EVENT_FILE_BYTES / sizeof *events), OUT_OF_MEMORY);
    if (!event->shared) {
        event->shared = &events[count++];
        if (!op_is_done(event->marker))
            TRY(note_earlier_record(event));
    }
    return write_ticket(handle->reserved, own.file,
                        (struct ticket){.offset = (uint64_t)(event->shared - events) * sizeof *events,
                                        .size = sizeof *events,
                                        .kind = TICKET_EVENT});
}

static CUresult find_event_file(const struct ticket *ticket, struct shared_event **events)
{
    static struct list files;
    LIST_EACH (struct event_file, known, files)
        if (known->inode == ticket->inode)
            return GIVE(events, known->events);
    int file = open_ticket(ticket);
    REQUIRE(file >= 0, INVALID_HANDLE);
    *events = map_events(file);
    close(file);
    REQUIRE(*events, MAP_FAILED);
    struct event_file *known = malloc(sizeof *known);
    if (known)
        *known = (struct event_file){ticket->inode, *events};
    if (known && !list_add(&files, known))
        free(known);
    return CUDA_SUCCESS;
}

CUresult ipc_open_event(CUevent *event, CUipcEventHandle handle)
{
    struct ticket ticket;
    struct shared_event *events;
    TRY(read_ticket(handle.reserved, TICKET_EVENT, &ticket));
    REQUIRE(ticket.file_size == EVENT_FILE_BYTES, INVALID_HANDLE);
    TRY(find_event_file(&ticket, &events));
    TRY(event_create(event, CU_EVENT_DISABLE_TIMING));
    (*event)->shared = &events[ticket.offset / sizeof *events];
    return CUDA_SUCCESS;
}

CUresult ipc_note_record(CUevent event, CUstream stream)
{
    struct shared_event *shared = event->shared;
    return shared ? value_queue(stream, VALUE_RAISE, &shared->completed, ++shared->recorded) : CUDA_SUCCESS;
}

bool ipc_is_pending(CUevent event)
{
    return event->shared && event->shared->completed < event->shared->recorded;
}

CUresult ipc_hold_stream(CUevent event, CUstream stream)
{
    if (!ipc_is_pending(event))
        return CUDA_SUCCESS;
    return value_queue(stream, VALUE_AWAIT, &event->shared->completed, event->shared->recorded);
}

void ipc_wait(CUevent event)
{
    const struct shared_event *shared = event->shared;
    CUcontext context = event->context;
    for (uint64_t awaited = shared->recorded; shared->completed < awaited && !context->error;)
        value_pause();
}
