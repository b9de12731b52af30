#include "core/trace/trace.h"

const char *operation_kind_name(enum operation_kind kind)
{
    static const char *const names[] = {"kernel", "copy", "memset", "graph", "other"};
    return names[kind];
}

struct trace_name *trace_intern(struct trace *trace, const char *text)
{
    size_t length = strlen(text);
    struct trace_name *name;
    HASH_FIND(hh, trace->names, text, length, name);
    if (name || !(name = calloc(1, sizeof *name + length + 1)))
        return name;
    memcpy(name->text, text, length + 1);
    name->number = HASH_COUNT(trace->names);
    HASH_ADD_KEYPTR(hh, trace->names, name->text, length, name);
    if (name->hh.tbl)
        return name;
    free(name);
    return NULL;
}

/* Gives the array, with room for one more than `count`; or NULL. */
static void *with_room(void *items, size_t count, size_t *room, size_t size)
{
    enum { FIRST_ROOM = 64 };
    if (count < *room)
        return items;
    size_t more = *room ? *room * 2 : FIRST_ROOM;
    if ((items = reallocarray(items, more, size)))
        *room = more;
    return items;
}

struct operation *trace_add(struct trace *trace, struct operation operation, const char *name,
                            const char *part)
{
    struct operation *all = with_room(trace->operations, trace->count, &trace->room, sizeof *all);
    if (!all)
        return NULL;
    trace->operations = all;
    operation.name = trace_intern(trace, name);
    operation.part = part ? trace_intern(trace, part) : NULL;
    if (!operation.name || (part && !operation.part))
        return NULL;
    operation.first_use = trace->use_count;
    operation.use_count = 0;
    all[trace->count] = operation;
    return &all[trace->count++];
}

bool trace_add_use(struct trace *trace, const char *buffer, bool is_read, bool is_written)
{
    struct operation *operation = &trace->operations[trace->count - 1];
    struct trace_use *all = with_room(trace->uses, trace->use_count, &trace->use_room, sizeof *all);
    if (!all)
        return false;
    trace->uses = all;
    struct trace_name *name = trace_intern(trace, buffer);
    if (!name)
        return false;
    if (name->latest_use <= operation->first_use) {
        all[trace->use_count] = (struct trace_use){.buffer = name};
        name->latest_use = ++trace->use_count;
        operation->use_count++;
    }
    all[name->latest_use - 1].is_read |= is_read;
    all[name->latest_use - 1].is_written |= is_written;
    return true;
}

static struct trace_metadata *metadata_for(struct trace *trace, const char *key)
{
    size_t length = strlen(key);
    struct trace_metadata *entry;
    HASH_FIND(hh, trace->metadata, key, length, entry);
    if (entry || !(entry = calloc(1, sizeof *entry + length + 1)))
        return entry;
    memcpy(entry->key, key, length + 1);
    HASH_ADD_KEYPTR(hh, trace->metadata, entry->key, length, entry);
    if (entry->hh.tbl)
        return entry;
    free(entry);
    return NULL;
}

bool trace_set_metadata(struct trace *trace, const char *key, const char *value)
{
    char *copy = strdup(value);
    struct trace_metadata *entry = copy ? metadata_for(trace, key) : NULL;
    if (!entry) {
        free(copy);
        return false;
    }
    free(entry->value);
    entry->value = copy;
    entry->is_logged = false;
    return true;
}

static int by_id(const void *id, const void *operation)
{
    uint64_t wanted = *(const uint64_t *)id, found = ((const struct operation *)operation)->id;
    return (wanted > found) - (wanted < found);
}

struct operation *trace_find(const struct trace *trace, uint64_t id)
{
    return trace->count ? bsearch(&id, trace->operations, trace->count, sizeof *trace->operations, by_id)
                        : NULL;
}

size_t trace_node_count(const struct trace *trace, const struct operation *operation)
{
    const struct operation *next = operation + 1;
    while (next < trace->operations + trace->count && next->graph == operation->id)
        next++;
    return next - operation - 1;
}

void trace_drop_operations(struct trace *trace)
{
    struct trace_name *name = trace->names;
    HASH_CLEAR(hh, trace->names);
    for (struct trace_name *next; name; name = next) {
        next = name->hh.next;
        free(name->past);
        free(name);
    }
    free(trace->past);
    free(trace->operations);
    free(trace->uses);
    *trace = (struct trace){.metadata = trace->metadata};
}

void trace_release(struct trace *trace)
{
    trace_drop_operations(trace);
    struct trace_metadata *entry = trace->metadata;
    HASH_CLEAR(hh, trace->metadata);
    for (struct trace_metadata *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry->value);
        free(entry);
    }
}
