/* One saved launch, and its file. docs/replay.md describes the format, which every later release must read.
 *
 * The numbers in this header are in files: add to them, and never change one. */
#pragma once

#include "core/base/arena.h"

enum { RECORDING_VERSION = 1, RECORDING_MAX_LAYER = 5 };

struct blob {
    uint8_t *data;
    uint64_t size;
};

/* A text is NULL when it is not known. A stack is the number that its frames have, or 0. */
struct recorded_launch {
    const char *kernel; /* as its module names it */
    uint64_t number, grid[3], block[3], shared_bytes;
    uint64_t capability; /* of the device: 90 for 9.0 */
    const char *checks, *program, *release;
    uint64_t stack;
    uint64_t has_ended, result; /* the driver's verdict, if it was seen to end */
    const char *omitted;        /* what the kernel may use, and the recording lacks */
};

enum setting_group {
    SETTING_JIT_OPTION = 1,
    SETTING_FUNCTION_ATTRIBUTE = 2,
    SETTING_LAUNCH_ATTRIBUTE = 3,
    SETTING_CONTEXT_LIMIT = 4,
};

struct recorded_setting {
    uint64_t group, id; /* the id is the driver's own number */
    uint64_t values[3];
};

enum {
    MEMORY_IS_FREED = 1,
    MEMORY_IS_HELD = 2, /* freed, but still mapped */
    MEMORY_IS_READ_ONLY = 4,
    MEMORY_IS_POOL = 8,
    MEMORY_IS_VARIABLE = 16,
    MEMORY_IS_OUTPUT = 32, /* it was read again after the launch */
};

struct recorded_memory {
    uint64_t base, size, guard, layer, number, flags;
    const char *name;
    const char *symbol; /* of a variable of the launch's own module, which is wherever that is loaded */
    uint64_t allocated_at, freed_at;
    /* Each is empty, or has `size` bytes. */
    struct blob before;
    struct blob after;   /* empty too if nothing changed */
    struct blob written; /* 0 for each byte that nothing had written */
};

/* Innermost first. */
struct recorded_frame {
    uint64_t stack;
    const char *function, *file, *object;
    uint64_t line, offset;
    const char *build_id;
};

/* All zeroes is empty. */
struct recording {
    struct arena arena;
    struct recorded_launch launch;
    VEC(struct blob) images; /* the module as it was loaded, then any that it was linked from */
    VEC(struct blob) arguments;
    VEC(struct recorded_setting) settings;
    VEC(struct recorded_memory) memory;
    VEC(struct recorded_frame) frames;
};

/* Only the owner may read the file. It appears whole or not at all, in place of any that is there. */
bool recording_write(const struct recording *recording, const char *path, struct diag *diag);
/* Each blob is then aligned to 8 bytes and followed by a NUL. Release `recording` either way. */
bool recording_read(struct recording *recording, const char *path, struct diag *diag);

static inline void recording_release(struct recording *recording)
{
    arena_release(&recording->arena);
    *recording = (struct recording){0};
}
