/* Frameworks give up the interpreter's lock around CUDA calls, and taking it back inside one could deadlock.
 * So this reads the thread's own frames, which stand still while it is here, and calls only functions that
 * neither allocate nor count references. A version that is not in the table gets no Python frames. */
#include "preload/python_stack.h"

#include "core/base/text.h"

#include <pthread.h>
#include <sys/types.h>
#include <uthash.h>

#define PYTHONS extern __attribute__((weak, visibility("default")))

PYTHONS const char *Py_GetVersion(void);
PYTHONS int Py_IsInitialized(void);
PYTHONS void *PyGILState_GetThisThreadState(void);
PYTHONS int PyCode_Addr2Line(const void *code, int byte);
PYTHONS ssize_t PyUnicode_GetLength(const void *string);
PYTHONS uint32_t PyUnicode_ReadChar(const void *string, ssize_t index);
PYTHONS const char PyCode_Type[], PyType_Type[];

enum { DIRECT = -1, TYPE_AT = 8, TAG_BITS = 3, FIRST_INTERNAL_OWNER = 3, LONGEST_NAME = 4096 };

/* Offsets, for 64 bits. */
static const struct layout {
    const char *version;
    int current,
        through; /* the frame is at `current` of the thread's state, or at `through` of what is there */
    int previous, code, position, owner; /* in a frame; no `owner` is 0 */
    int file, name;                      /* in a code object */
    int instructions; /* where they are in it; 0 if `position` is not a pointer but counts `unit`s */
    int unit;
} layouts[] = {
    {"3.8.", 24, DIRECT, 24, 32, 104, 0, 104, 112, 0, 1},
    {"3.9.", 24, DIRECT, 24, 32, 104, 0, 104, 112, 0, 1},
    {"3.10.", 24, DIRECT, 24, 32, 96, 0, 104, 112, 0, 2},
    {"3.11.", 56, 8, 48, 32, 56, 69, 112, 120, 184, 0},
    {"3.12.", 56, 0, 8, 0, 56, 70, 112, 120, 192, 0},
    {"3.13.", 72, DIRECT, 8, 0, 56, 70, 112, 120, 200, 0},
    {"3.14.", 72, DIRECT, 8, 0, 56, 74, 112, 120, 208, 0},
};

static const struct layout *layout;

static const char *pointer_at(const char *object, int offset)
{
    return *(const char *const *)(object + offset);
}

static void choose_layout(void)
{
    if (!Py_IsInitialized || !PyGILState_GetThisThreadState || !PyCode_Addr2Line || !PyUnicode_GetLength ||
        !PyUnicode_ReadChar || !PyCode_Type)
        return;
    /* The free-threaded and the reference-tracing builds lay objects out otherwise. */
    if (pointer_at(PyCode_Type, TYPE_AT) != PyType_Type)
        return;
    const char *version = Py_GetVersion();
    bool is_final = strchr(" +", version[strspn(version, "0123456789.")]);
    for (size_t i = 0; i < COUNT_OF(layouts) && is_final; i++)
        if (starts_with(version, layouts[i].version))
            layout = &layouts[i];
}

static const char *innermost_frame(void)
{
    static pthread_once_t chosen = PTHREAD_ONCE_INIT;
    if (!Py_GetVersion || pthread_once(&chosen, choose_layout) != 0 || !layout || !Py_IsInitialized())
        return NULL;
    const char *state = PyGILState_GetThisThreadState();
    const char *current = state ? pointer_at(state, layout->current) : NULL;
    return current && layout->through != DIRECT ? pointer_at(current, layout->through) : current;
}

size_t python_capture(struct python_mark marks[MAX_PYTHON_DEPTH])
{
    size_t count = 0;
    for (const char *frame = innermost_frame(); frame && count < MAX_PYTHON_DEPTH;
         frame = pointer_at(frame, layout->previous)) {
        if (layout->owner && frame[layout->owner] >= FIRST_INTERNAL_OWNER)
            continue;
        const char *code = (const char *)((uintptr_t)pointer_at(frame, layout->code) & ~(uintptr_t)TAG_BITS);
        if (!code || pointer_at(code, TYPE_AT) != PyCode_Type)
            continue;
        ptrdiff_t byte = layout->instructions
                             ? pointer_at(frame, layout->position) - code - layout->instructions
                             : *(const int *)(frame + layout->position) * layout->unit;
        marks[count++] = (struct python_mark){code, pointer_at(code, layout->file), byte};
    }
    return count;
}

/* As UTF-8. Python keeps a byte of a path that is not UTF-8 as U+DC80 to U+DCFF. */
static char *string_of(const void *string)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    struct text text = {0};
    for (ssize_t i = 0, length = PyUnicode_GetLength(string); i < length && i < LONGEST_NAME; i++) {
        uint32_t point = PyUnicode_ReadChar(string, i);
        bool is_byte = point < 0x80 || (point >= 0xDC80 && point <= 0xDCFF);
        int more = is_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
        text_format(&text, "%c", (leads[more] | point >> 6 * more) & 0xFF);
        while (more--)
            text_format(&text, "%c", 0x80 | (point >> 6 * more & 0x3F));
    }
    return text_take(&text);
}

const struct frame *python_frame(const struct python_mark *mark)
{
    static struct place {
        struct python_mark mark;
        struct frame frame;
        UT_hash_handle hh;
    } * places;
    struct place *place;
    HASH_FIND(hh, places, mark, sizeof *mark, place);
    if (place || !(place = calloc(1, sizeof *place)))
        return place ? &place->frame : NULL;
    place->mark = *mark;
    HASH_ADD(hh, places, mark, sizeof *mark, place);
    if (!place->hh.tbl) {
        free(place);
        return NULL;
    }
    int line = PyCode_Addr2Line(mark->code, (int)mark->position);
    place->frame = (struct frame){.function = string_of(pointer_at(mark->code, layout->name)),
                                  .file = string_of(mark->file),
                                  .line = line > 0 ? line : 0,
                                  .object = PYTHON_OBJECT};
    return &place->frame;
}
