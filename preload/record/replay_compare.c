/* Says whether a replay did what its recording did. */
#include "core/session/names.h"
#include "preload/process.h"
#include "preload/record/replay.h"

#include <inttypes.h>

enum { MAX_SHOWN = 10 };

/* The verdict is the command's result, so only `off` hides it. */
#define TELL(...) process_say(LEVEL_ERROR, "replay: " __VA_ARGS__)

static void show_difference(const struct recorded_memory *memory, const uint8_t *expected,
                            const uint8_t *found)
{
    uint64_t count = 0, first = 0;
    for (uint64_t at = memory->size; at-- > 0;) {
        count += expected[at] != found[at];
        first = expected[at] != found[at] ? at : first;
    }
    AUTO_FREE char *variable = memory->symbol ? demangle(memory->symbol) : NULL;
    AUTO_TEXT struct text name = {0};
    allocation_add_name(&name,
                        &(struct allocation){.base = memory->base,
                                             .number = memory->number,
                                             .name = variable ? variable : (char *)memory->name,
                                             .kind = memory->flags & MEMORY_IS_VARIABLE ? ALLOCATION_VARIABLE
                                                     : memory->layer                    ? ALLOCATION_BLOCK
                                                                                        : ALLOCATION_DEVICE});
    TELL("%s differs in %" PRIu64 " of %" PRIu64 " bytes; byte %" PRIu64 " is 0x%02x, and was 0x%02x",
         text_string(&name), count, memory->size, first, found[first], expected[first]);
}

static void compare_outputs(struct replay *replay)
{
    uint64_t largest = 0;
    unsigned compared = 0, differing = 0;
    VEC_EACH (memory, replay->recording.memory)
        largest = memory->before.size > largest ? memory->before.size : largest;
    uint8_t *found = arena_alloc(&replay->recording.arena, largest + 1, 1);
    VEC_EACH (memory, replay->recording.memory) {
        if (!(memory->flags & MEMORY_IS_OUTPUT))
            continue;
        const uint8_t *expected = memory->after.size ? memory->after.data : memory->before.data;
        replay_require(replay, context_download(replay->context, found, memory->base, memory->size),
                       "read the outputs");
        compared++;
        if (memcmp(expected, found, memory->size) != 0 && differing++ < MAX_SHOWN)
            show_difference(memory, expected, found);
    }
    replay->does_match = !differing;
    if (differing)
        TELL("the outputs differ from the recorded ones, in %u of %u buffers", differing, compared);
    else
        TELL("the outputs match the recorded ones (%u buffer%s)", compared, compared == 1 ? "" : "s");
}

void replay_compare(struct replay *replay, CUresult result)
{
    const struct recorded_launch *launch = &replay->recording.launch;
    replay->does_match = !launch->has_ended || launch->result == result;
    if (!launch->has_ended)
        TELL("there are no outputs to compare: the recorded launch was not seen to end");
    else if (launch->result == CUDA_SUCCESS && result == CUDA_SUCCESS)
        compare_outputs(replay);
    else if (replay->does_match)
        TELL("the launch failed with %s, as the recorded one did", driver_error_name(result));
    else
        TELL("there are no outputs to compare: the launch ended with %s, and the recorded one with %s",
             driver_error_name(result), driver_error_name((CUresult)launch->result));
}
