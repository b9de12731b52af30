#include "core/report/suppressions_json.h"

void encode_suppressions(struct encoder *object, const struct suppressions *suppressions)
{
    struct encoder rules = {json_array()};
    for (size_t i = 0; i < suppressions->count; i++) {
        struct encoder rule = {json_object()};
        encode_number(&rule, "line", suppressions->rules[i].line);
        encode_string(&rule, "rule", suppressions->rules[i].text);
        encode_number(&rule, "findings", suppressions->rules[i].findings);
        encode_element(&rules, rule.json);
    }
    encode_string(object, "file", suppressions->path);
    encode_member(object, "rules", rules.json);
}

struct suppressions decode_suppressions(struct decoder *decoder, const json_t *object)
{
    const json_t *rules = decode_member(decoder, object, "rules", JSON_ARRAY);
    struct suppressions found = {.path = decode_string(decoder, object, "file")};
    found.rules = decode_room(decoder, rules, sizeof *found.rules);
    for (; found.rules && found.count < json_array_size(rules); found.count++) {
        const json_t *rule = json_array_get(rules, found.count);
        found.rules[found.count].line = decode_number(decoder, rule, "line");
        found.rules[found.count].text = decode_string(decoder, rule, "rule");
        found.rules[found.count].findings = decode_number(decoder, rule, "findings");
    }
    return found;
}
