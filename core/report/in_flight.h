/* The launches that a process has made and not seen complete. */
#pragma once

#include "core/base/text.h"
#include "core/report/decode.h"
#include "core/report/encode.h"

enum { MOST_FLIGHT_GROUPS = 12 };

/* Those of one kernel, or of one graph, in one stream. */
struct flight_group {
    char *kernel;
    uint64_t stream;
    uint64_t first, last, launches;
    bool is_graph;     /* `kernel` is then one of its nodes */
    struct stack from; /* the one frame that made the first, once it has taken long */
};

/* It owns its strings. All zeroes is none. */
struct in_flight {
    uint64_t time_ns;
    uint64_t latest;             /* the number of the latest launch, in flight or not */
    uint64_t launches;           /* there may be more than the groups have */
    uint64_t waited_ns;          /* how long a thread had been waiting for the device; 0 if none was */
    struct flight_group *groups; /* oldest first */
    size_t group_count;
};

void in_flight_release(struct in_flight *in_flight);
/* Whether they are of the same launches, and both or neither waited for. */
bool in_flight_is_like(const struct in_flight *a, const struct in_flight *b);

void encode_in_flight(struct encoder *object, const struct in_flight *in_flight);
struct in_flight decode_in_flight(struct decoder *decoder, const json_t *object);
/* Adds indented lines. */
void render_in_flight(struct text *out, const struct in_flight *in_flight);
