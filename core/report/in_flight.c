#include "core/report/in_flight.h"

#include "core/report/text_lines.h"
#include "core/trace/trace_text.h"

#include <inttypes.h>

void in_flight_release(struct in_flight *in_flight)
{
    for (size_t i = 0; i < in_flight->group_count; i++) {
        free(in_flight->groups[i].kernel);
        stack_release(&in_flight->groups[i].from);
    }
    free(in_flight->groups);
    *in_flight = (struct in_flight){0};
}

bool in_flight_is_like(const struct in_flight *a, const struct in_flight *b)
{
    bool is_like = a->latest == b->latest && a->launches == b->launches && !a->waited_ns == !b->waited_ns &&
                   a->group_count == b->group_count;
    for (size_t i = 0; is_like && i < a->group_count; i++) {
        const struct flight_group *left = &a->groups[i], *right = &b->groups[i];
        is_like = left->first == right->first && left->last == right->last &&
                  same_text(left->kernel ? left->kernel : "", right->kernel ? right->kernel : "");
    }
    return is_like;
}

static json_t *group_json(const struct flight_group *group)
{
    struct encoder object = {json_object()};
    encode_string(&object, "kernel", group->kernel);
    encode_number(&object, "stream", group->stream);
    encode_number(&object, "first", group->first);
    encode_number(&object, "last", group->last);
    encode_number(&object, "launches", group->launches);
    if (group->is_graph)
        encode_member(&object, "graph", json_true());
    if (group->from.count)
        encode_stack(&object, "from", &group->from);
    return object.json;
}

void encode_in_flight(struct encoder *object, const struct in_flight *in_flight)
{
    struct encoder groups = {json_array()};
    for (size_t i = 0; i < in_flight->group_count; i++)
        encode_element(&groups, group_json(&in_flight->groups[i]));
    encode_number(object, "time_ns", in_flight->time_ns);
    encode_number(object, "latest", in_flight->latest);
    encode_number(object, "launches", in_flight->launches);
    encode_if_known(object, "waited_ns", in_flight->waited_ns);
    encode_member(object, "kernels", groups.json);
}

static struct flight_group decode_group(struct decoder *decoder, const json_t *object)
{
    struct flight_group group = {.kernel = decode_string(decoder, object, "kernel")};
    group.stream = decode_number(decoder, object, "stream");
    group.first = decode_number(decoder, object, "first");
    group.last = decode_number(decoder, object, "last");
    group.launches = decode_number(decoder, object, "launches");
    group.is_graph = json_is_true(json_object_get(object, "graph"));
    group.from = decode_stack(decoder, object, "from");
    return group;
}

struct in_flight decode_in_flight(struct decoder *decoder, const json_t *object)
{
    struct in_flight found = {.time_ns = decode_number(decoder, object, "time_ns")};
    found.latest = decode_number(decoder, object, "latest");
    found.launches = decode_required_number(decoder, object, "launches");
    found.waited_ns = decode_number(decoder, object, "waited_ns");
    const json_t *groups = decode_member(decoder, object, "kernels", JSON_ARRAY);
    found.groups = decode_room(decoder, groups, sizeof *found.groups);
    for (; found.groups && found.group_count < json_array_size(groups); found.group_count++)
        found.groups[found.group_count] = decode_group(decoder, json_array_get(groups, found.group_count));
    return found;
}

static void add_group(struct text *out, const struct flight_group *group)
{
    if (group->launches <= 1)
        text_format(out, "    launch %" PRIu64, group->first);
    else if (group->launches == group->last - group->first + 1)
        text_format(out, "    launches %" PRIu64 " to %" PRIu64, group->first, group->last);
    else
        text_format(out, "    %" PRIu64 " of launches %" PRIu64 " to %" PRIu64, group->launches, group->first,
                    group->last);
    text_add(out, group->is_graph ? ": a graph with " : ": ");
    text_add_kernel(out, group->kernel);
    text_format(out, ", stream %" PRIu64, group->stream);
    if (group->from.count) {
        text_add(out, ", launched from ");
        text_add_frame(out, group->from.frames);
    }
    text_add(out, "\n");
}

void render_in_flight(struct text *out, const struct in_flight *in_flight)
{
    if (!in_flight->launches) {
        if (in_flight->latest)
            text_format(out, "  no launch was in flight; the latest was launch %" PRIu64 "\n",
                        in_flight->latest);
        return;
    }
    text_add(out, "  ");
    text_add_count(out, in_flight->launches, "launch was in flight", "launches were in flight");
    if (in_flight->waited_ns) {
        text_add(out, ", and the program had been waiting for the device for ");
        text_add_duration(out, in_flight->waited_ns);
    } else {
        text_add(out, ", or had completed since the program last waited");
    }
    text_add(out, ":\n");
    uint64_t listed = 0;
    for (size_t i = 0; i < in_flight->group_count; i++) {
        add_group(out, &in_flight->groups[i]);
        listed += in_flight->groups[i].launches;
    }
    if (listed < in_flight->launches)
        text_format(out, "    and %" PRIu64 " more, of other kernels\n", in_flight->launches - listed);
}
