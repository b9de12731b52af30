#include "preload/host_addresses.h"

#include "core/base/text.h"
#include "core/base/unwinder.h"

#include <pthread.h>
#include <uthash.h>

/* Set by the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
    __etext[] __attribute__((visibility("hidden")));

static __thread struct {
    struct unwinder *unwinder;
    bool has_tried;
} mine __attribute__((tls_model("initial-exec")));

static pthread_key_t thread_end;
static bool has_thread_end;

/* A later destructor may still call the driver, and then goes without. */
static void end_thread(void *unwinder)
{
    mine.unwinder = NULL;
    unwinder_free(unwinder);
}

static void make_key(void)
{
    has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

static struct unwinder *own_unwinder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (mine.has_tried)
        return mine.unwinder;
    mine.has_tried = true;
    pthread_once(&once, make_key);
    mine.unwinder = has_thread_end ? unwinder_new() : NULL;
    if (mine.unwinder && pthread_setspecific(thread_end, mine.unwinder))
        end_thread(mine.unwinder);
    return mine.unwinder;
}

size_t host_addresses_capture(uintptr_t *addresses, size_t room)
{
    uintptr_t all[UNWIND_FRAMES];
    size_t found = unwind(own_unwinder(), all), count = 0;
    for (size_t i = 0; i < found && count < room; i++)
        if (all[i] < (uintptr_t)__ehdr_start || all[i] > (uintptr_t)__etext)
            addresses[count++] = all[i] - 1;
    return count;
}

/* When two files of a program share an inline function, the later one's range of addresses lies inside the
 * earlier one's. gcc 12's libbacktrace then loses the rest of the outer range. */
struct host_line host_address_line(const char *object, uintptr_t offset)
{
    static struct known {
        UT_hash_handle hh;
        char *key;
        struct host_line line;
    } * lines;
    AUTO_TEXT struct text key = {0};
    text_format(&key, "%zx %s", (size_t)offset, object);
    struct known *known;
    HASH_FIND_STR(lines, text_string(&key), known);
    if (known || key.failed || !(known = calloc(1, sizeof *known)))
        return known ? known->line : (struct host_line){0};
    known->key = text_take(&key);
    HASH_ADD_STR(lines, key, known);
    if (known->hh.tbl)
        return known->line = host_line_in_file(object, offset);
    free(known->key);
    free(known);
    return (struct host_line){0};
}
