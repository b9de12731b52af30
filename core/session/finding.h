/* What a run found and how much it looked at: the records that the log holds and the reports show. */
#pragma once

#include "core/base/util.h"
#include "core/session/block_map.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR, SEVERITY_COUNT };

/* X(name, spelling) */
#define FINDING_KINDS(X)                \
    X(OOB, "oob")                       \
    X(USE_AFTER_FREE, "use-after-free") \
    X(MISALIGNED, "misaligned")         \
    X(RACE, "race")                     \
    X(UNINIT, "uninit")                 \
    X(SYNC, "sync")                     \
    X(ASSERT, "assert")                 \
    X(DOUBLE_FREE, "double-free")       \
    X(API, "api")                       \
    X(NAN, "nan")                       \
    X(INF, "inf")                       \
    X(BREAKPOINT, "breakpoint")         \
    X(WATCHPOINT, "watchpoint")         \
    X(LEAK, "leak")                     \
    X(PRINTF, "printf")

enum finding_kind {
#define X(name, spelling) FINDING_##name,
    FINDING_KINDS(X)
#undef X
        FINDING_KIND_COUNT
};

/* A place in device or host code. Any string may be NULL, and any number 0, when it is not known. */
struct frame {
    char *function; /* demangled */
    char *file;
    uint32_t line, column;
    /* Device code: the innermost frame of each function has these, with or without line information. */
    uint32_t ptx_line;
    char *instruction;
    /* Host code: the executable or library, and the address within it. */
    char *object;
    uint64_t offset;
    char *build_id; /* the object's, in hexadecimal */
};

/* The `object` of a Python frame. Those follow a host stack's native frames. */
#define PYTHON_OBJECT "<python>"
/* The `function` of a Python frame that stands for the forward call whose backward pass is running. */
#define FORWARD_FUNCTION "<forward call>"

/* Innermost first. */
struct stack {
    struct frame *frames;
    uint32_t count;
};

/* The buffer that a finding is about. */
struct finding_buffer {
    uint64_t number; /* from 1; 0 when the program did not allocate it through a call that we saw */
    uint64_t base, size;
    int32_t argument; /* the kernel argument that pointed into it, from 0; -1 for none */
    struct stack allocated_at, freed_at;
};

/* A register or an element of memory, at a hit. Any string may be NULL. */
struct finding_value {
    char *name;
    char *holder; /* the register, if `name` is a variable's */
    char *type, *value;
};

/* It owns its strings and frames, which come from malloc(). */
struct finding {
    uint64_t id;            /* from 1, within one process */
    enum finding_kind kind; /* FINDING_KIND_COUNT when a log from a newer version has `newer_kind` */
    char *newer_kind;
    enum severity severity;
    bool is_suppressed; /* in the process; it is then a note that is neither logged nor shown */
    uint64_t count;
    uint64_t time_ns;
    char *message;        /* "out-of-bounds write of 4 bytes" */
    char *detail;         /* "0 bytes past the end of allocation #2 (4000 bytes, argument 0)", or NULL */
    char *remark;         /* a further line, such as why this is only a note; or NULL */
    char *kernel;         /* demangled; NULL for a finding on the host */
    uint64_t launch;      /* from 1; 0 for none */
    bool is_unterminated; /* a print's text, which is the `message`, did not end in a newline */
    bool has_thread;
    uint32_t block[3], thread[3];
    struct block_map blocks; /* of all its repeats */
    bool has_address;
    uint64_t address;
    bool has_buffer;
    struct finding_buffer buffer;
    struct stack stack, host_stack, other_stack;
    uint32_t point; /* the id of a breakpoint or a watchpoint, or 0 */
    uint32_t value_count;
    struct finding_value *values;
};

/* Launches of one kernel that were not fully checked, for one reason. */
struct coverage_gap {
    char *kernel; /* demangled */
    char *reason; /* with the remedy, where there is one: "no PTX: add -lineinfo" */
    bool partial; /* they were checked, apart from what `reason` names */
    uint64_t launches;
};

struct coverage {
    uint64_t launches, checked, partial;         /* `partial` launches are not among the `checked` */
    uint64_t dropped_prints, dropped_per_thread; /* the second are among the first */
    struct coverage_gap *gaps;
    size_t gap_count;
};

/* Each frees what its argument owns, and leaves it all zeroes. */
void stack_release(struct stack *stack);
void finding_release(struct finding *finding);
void coverage_release(struct coverage *coverage);

const char *severity_name(enum severity severity);
const char *finding_kind_name(enum finding_kind kind);
/* The same, but also for a kind that only a newer version has. */
const char *finding_kind_spelling(const struct finding *finding);

/* Findings counted for the summary and the exit status. All zeroes is empty. */
struct tally {
    uint64_t by_severity[SEVERITY_COUNT];
    struct {
        uint64_t findings, times;
    } by_kind[FINDING_KIND_COUNT + 1];
};

void tally_add(struct tally *tally, const struct finding *finding);

static inline uint64_t tally_total(const struct tally *tally)
{
    const uint64_t *found = tally->by_severity;
    return found[SEVERITY_NOTE] + found[SEVERITY_WARNING] + found[SEVERITY_ERROR];
}

/* Such a message may be quite another in the next run. */
static inline bool message_has_operands(const struct finding *finding)
{
    return finding->kernel && (finding->kind == FINDING_NAN || finding->kind == FINDING_INF);
}
