/* The access check and the assertions of gpudbg.h. Programs depend on these for good: add, and never change.
 */
#include "preload/process.h"
#include "preload/sessions/calls.h"
#include "preload/sessions/sessions.h"

#include <inttypes.h>
#include <math.h>

enum { NEARBY_BYTES = 1 << 16 };

/* Needs the state lock. Gives why the session cannot take it, or NULL. */
static const char *record(gpudbg_session *session, struct host_finding failure)
{
    if (!session) {
        host_finding_add(failure);
        return NULL;
    }
    struct finding finding = host_finding_describe(&failure);
    finding.count = 1;
    AUTO_FREE char *key = text_new("%p %s", (const void *)failure.stack, failure.message);
    return sessions_add(session, finding, key);
}

static gpudbg_status failed(const char *call, const char *fault)
{
    return fault ? calls_refuse_if(call, fault) : GPUDBG_FAILED;
}

/* ---- Assertions ---- */

static const char *record_assertion(gpudbg_session *session, const char *what, const char *detail)
{
    const struct host_stack *stack = host_stack_capture();
    AUTO_FREE char *message =
        text_new("assertion failed on the host%s%s", what ? ": " : "", what ? what : "");
    HOLD(state_lock);
    return message ? record(session, (struct host_finding){FINDING_ASSERT, SEVERITY_ERROR, message, detail,
                                                           .stack = stack})
                   : calls_out_of_memory;
}

PRINTF_LIKE(4, 5)
static gpudbg_status fail(const char *call, gpudbg_session *session, const char *what, const char *format,
                          ...)
{
    if (!session && !calls_can_report())
        return GPUDBG_FAILED;
    AUTO_TEXT struct text detail = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&detail, format, arguments);
    va_end(arguments);
    return failed(call, record_assertion(session, what, text_string(&detail)));
}

/* ---- Accesses ---- */

struct access {
    uint64_t address, size;
    gpudbg_direction direction;
};

static void word_miss(struct text *detail, struct access access, const struct allocation *buffer)
{
    if (!buffer) {
        text_format(detail, "0x%" PRIx64 " is in no allocation", access.address);
        return;
    }
    text_format(detail, "at offset %" PRIu64 " of ", access.address - buffer->base);
    text_add_buffer(detail, buffer);
}

/* The buffer that an address is in, or just beyond. */
static const struct allocation *buffer_near(uint64_t address)
{
    const struct allocation *buffer = allocations_at_or_before(&process.allocations, address);
    return allocation_holds(buffer, address, 1) ||
                   (allocation_is_live(buffer) && address - allocation_end(buffer) < NEARBY_BYTES)
               ? buffer
               : NULL;
}

static bool is_allowed(struct access access)
{
    HOLD(state_lock);
    const struct allocation *buffer = buffer_near(access.address);
    return allocation_is_live(buffer) && allocation_holds(buffer, access.address, access.size) &&
           !(buffer->is_read_only && access.direction & GPUDBG_WRITE) &&
           !(buffer->is_unreadable && access.direction & GPUDBG_READ);
}

static const char *record_access(gpudbg_session *session, struct access access)
{
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    const struct allocation *buffer = buffer_near(access.address);
    bool is_freed = buffer && !allocation_is_live(buffer);
    bool is_inside = !is_freed && allocation_holds(buffer, access.address, access.size);
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%s%s of %" PRIu64 " byte%s%s",
                is_freed    ? "use-after-free "
                : is_inside ? ""
                            : "out-of-bounds ",
                access.direction & GPUDBG_WRITE ? "write" : "read", access.size, plural(access.size),
                is_inside ? " to read-only memory" : "");
    word_miss(&detail, access, buffer);
    return record(session,
                  (struct host_finding){is_freed ? FINDING_USE_AFTER_FREE : FINDING_OOB, SEVERITY_ERROR,
                                        text_string(&message), text_string(&detail), .stack = stack,
                                        .buffer = buffer, .address = access.address});
}

static gpudbg_status check_access(const char *call, gpudbg_session *session, struct access access)
{
    if (!access.direction || access.direction & ~(GPUDBG_READ | GPUDBG_WRITE))
        return calls_refuse_if(call, "the direction is not a gpudbg_direction");
    if (!access.size || is_allowed(access))
        return GPUDBG_DONE;
    return session || calls_can_report() ? failed(call, record_access(session, access)) : GPUDBG_FAILED;
}

/* clang-format off */
DEFINE_ANSWER(check_access, (gpudbg_session *session, const void *address, size_t size, gpudbg_direction direction),
              check_access(call, session, (struct access){(uintptr_t)address, size, direction}))
DEFINE_ANSWER(assert_index, (gpudbg_session *session, int64_t index, int64_t length, const char *what),
              index >= 0 && index < length
                  ? GPUDBG_DONE
                  : fail(call, session, what, "index %" PRId64 " is outside a length of %" PRId64, index, length))
DEFINE_ANSWER(assert_not_nan, (gpudbg_session *session, double value, const char *what),
              !isnan(value) ? GPUDBG_DONE : fail(call, session, what, "the value is NaN"))
DEFINE_ANSWER(assert_finite, (gpudbg_session *session, double value, const char *what),
              isfinite(value) ? GPUDBG_DONE : fail(call, session, what, "the value is %g, which is not finite", value))
DEFINE_ANSWER(assert_positive, (gpudbg_session *session, double value, const char *what),
              value > 0 ? GPUDBG_DONE : fail(call, session, what, "the value is %g, which is not positive", value))
/* clang-format on */
