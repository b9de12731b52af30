/* The launches that may still be running.
 *
 * After a fault the driver answers nothing, so each launch that is not fully checked is followed in its
 * stream by a write to pinned memory. A checked one is known to be done only from those, and from
 * synchronisations.
 *
 * A stream's queue is finite. Behind a gate, whatever we add stays in it, and could block the very thread
 * that is to open the gate. So nothing that can be done without is added while one may be in flight. */
#pragma once

#include "preload/completion.h"
#include "preload/gates.h"
#include "preload/in_flight.h"
#include "preload/routes.h"

struct flight {
    uint64_t number;
    uint32_t count; /* of launches, for a graph */
    const char
        *kernel; /* for a graph, the first that is not fully checked; it lasts as long as the process */
    bool is_checked;
    uint64_t first; /* of a graph's numbers */
    unsigned long long stream;
};

/* These have just been sent, as one launch or one graph. */
void flights_add(const struct launch_record *records, size_t count, CUstream stream, enum waiting waiting);
/* The program has put something other than a kernel in the stream that may wait for the host. */
CUresult flights_gated(const struct call *call, CUresult result, CUstream stream);
/* The highest among all that may not be done, since streams and contexts can wait for each other. */
enum waiting flights_waiting(void);
/* Whether an operation of our own may be added to the stream. */
bool flights_have_room(CUstream stream);
bool flight_has_landed(uint64_t number);
/* A copy of a kernel's name that lasts as long as the process. Needs the state lock. */
const char *flights_keep_name(const char *kernel);

/* `real_call` waits for a stream, or with NULL for all of the current context. */
#define LANDING(stream, real_call)                          \
    ({                                                      \
        uint64_t latest = flights_latest();                 \
        flights_landed(WAITING(real_call), stream, latest); \
    })

#define DRAINING(stream, real_call) synchronised(LANDING(&(CUstream){call_stream(call, stream)}, real_call))

uint64_t flights_latest(void);
CUresult flights_landed(CUresult result, const CUstream *stream, uint64_t latest);

/* Whether the context has any that may not be done, leaving out those in `own` unless that is NULL. */
bool flights_are_open_beside(CUcontext context, const CUstream *own);
/* The context still has work, which nobody will wait for. Its open launches no longer count as checked. */
void flights_doubt_unfinished(CUcontext context);

/* These two need the state lock. The second visits those that may not be done, oldest first. */
bool flights_are_open(void);
void flights_each_unfinished(void (*visit)(void *context, const struct flight *flight), void *context);
/* Those that may have been running when a context died, oldest first; gives how many. These two need the
 * state lock. */
size_t flights_running(CUcontext context, struct flight *found, size_t room);
void flights_end_context(CUcontext context);
