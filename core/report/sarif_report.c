#include "core/report/frames.h"
#include "core/report/render.h"
#include "core/report/sarif.h"
#include "core/report/text_lines.h"

static json_t *rules_json(void)
{
    struct encoder rules = {json_array()};
    for (enum finding_kind kind = 0; kind <= FINDING_KIND_COUNT; kind++)
        encode_element(&rules, sarif_rule(finding_kind_name(kind), kind_summary(finding_kind_name(kind))));
    return rules.json;
}

/* `function` may be NULL. */
static struct encoder location_of(const struct frame *frame, const char *function, const char *root)
{
    struct encoder location = {json_object()};
    if (frame && has_source_line(frame))
        encode_member(&location, "physicalLocation",
                      sarif_place(frame->file, frame->line, frame->column, root));
    else if (frame && frame->object)
        encode_member(&location, "physicalLocation", sarif_place(frame->object, 0, 0, root));
    if (function)
        encode_member(&location, "logicalLocations", sarif_function(function));
    return location;
}

/* Viewers drop a result that has no file, so one without lines goes to its launch, or else to the program. */
static json_t *main_location(const struct logged_finding *entry, const char *root)
{
    const struct finding *finding = &entry->finding;
    const struct frame *place = finding_place(finding),
                       program = {.object = entry->occurrences->run->program};
    const char *function = finding->kernel ? finding->kernel : place ? place->function : NULL;
    if (!place || (!has_source_line(place) && !place->object))
        place = users_host_place(&finding->host_stack, finding->kernel);
    return location_of(place ? place : &program, function, root).json;
}

static json_t *stack_json(const struct stack *stack, const char *label, const char *root)
{
    struct encoder frames = {json_array()};
    for (const struct frame *frame = stack->frames; frame && frame < stack->frames + stack->count; frame++)
        encode_element(&frames,
                       json_pack("{so}", "location", location_of(frame, frame->function, root).json));
    return json_pack("{so so}", "message", sarif_message(label), "frames", frames.json);
}

static void encode_stacks(struct encoder *result, const struct finding *finding, const char *root)
{
    struct encoder stacks = {json_array()}, related = {json_array()};
    struct labelled_stack all[FINDING_STACKS];
    size_t count = finding_stacks(finding, all);
    for (size_t i = 0; i < count; i++) {
        encode_element(&stacks, stack_json(all[i].stack, all[i].label, root));
        if (all[i].stack == &finding->stack || !has_source_line(all[i].place))
            continue;
        struct encoder location = location_of(all[i].place, NULL, root);
        encode_number(&location, "id", i + 1);
        encode_member(&location, "message", sarif_message(all[i].label));
        encode_element(&related, location.json);
    }
    encode_member(result, "relatedLocations", related.json);
    encode_member(result, "stacks", stacks.json);
}

static void add_result(struct text *out, const struct report *report, const struct logged_finding *entry)
{
    const struct finding *finding = &entry->finding;
    AUTO_TEXT struct text words = {0};
    render_logged_finding(&words, report, entry);
    out->failed |= words.failed;
    struct encoder result =
        sarif_result(finding_kind_name(finding->kind), finding->kind, severity_name(finding->severity),
                     without_label(text_string(&words)));
    encode_member(&result, "locations", json_pack("[o]", main_location(entry, report->source_root)));
    encode_stacks(&result, finding, report->source_root);
    encode_if_known(&result, "occurrenceCount", finding->count);
    struct encoder properties = {json_object()};
    encode_if_known(&properties, "launch", finding->launch);
    encode_member(&properties, "ranks", finding_ranks_json(entry));
    encode_member(&result, "properties", properties.json);
    sarif_add_result(out, result);
}

static void encode_notification(struct encoder *list, const char *level, struct text *lines)
{
    if (lines->length || lines->failed)
        encode_element(list, lines->failed ? NULL
                                           : json_pack("{ss so}", "level", level, "message",
                                                       sarif_message(lines->data)));
    text_release(lines);
}

static json_t *invocation_json(const struct report *report, const struct report_totals *totals)
{
    struct encoder notifications = {json_array()};
    struct text lines = {0};
    render_incomplete_runs(&lines, report, totals);
    encode_notification(&notifications, "warning", &lines);
    render_caveats(&lines, report, totals);
    encode_notification(&notifications, "note", &lines);
    render_summary(&lines, &totals->tally, &totals->coverage, NULL);
    encode_notification(&notifications, totals->coverage.gap_count ? "warning" : "note", &lines);
    return json_pack("{sb so}", "executionSuccessful", !totals->incomplete_runs, "toolExecutionNotifications",
                     notifications.json);
}

void render_sarif_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    json_t *invocation = invocation_json(report, totals);
    out->failed |= !invocation;
    sarif_add_start(out, rules_json(), invocation, report->source_root);
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
        add_result(out, report, entry);
    sarif_add_end(out);
}
