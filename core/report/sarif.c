#include "core/report/sarif.h"

#include "core/report/json_text.h"
#include "core/session/printable.h"

#include <ctype.h>

#define ROOT_NAME "SRCROOT"

/* In a message, braces mark placeholders (3.11.5) and "[text](target)" is a link (3.11.6). */
static void add_message_line(struct text *out, const char *line)
{
    AUTO_TEXT struct text printable = {0};
    text_add_printable(&printable, line);
    out->failed |= printable.failed;
    for (const char *at = text_string(&printable); *at; at++) {
        text_append(out, at, 1);
        text_append(out, at, *at == '{' || *at == '}');
        text_add(out, starts_with(at, "](") ? " " : "");
    }
}

json_t *sarif_message(const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    AUTO_TEXT struct text escaped = {0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        text_add(&escaped, escaped.length && (*line || rest) ? "\n" : "");
        add_message_line(&escaped, line);
    }
    return copy && !escaped.failed ? json_pack("{ss}", "text", text_string(&escaped)) : NULL;
}

json_t *sarif_rule(const char *identifier, const char *summary)
{
    return json_pack("{ss so}", "id", identifier, "shortDescription", sarif_message(summary));
}

static json_t *uri_of(const char *path, const char *end)
{
    AUTO_TEXT struct text uri = {0};
    text_add(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        text_format(&uri, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    text_add(&uri, end);
    return uri.failed ? NULL : json_string(text_string(&uri));
}

static json_t *artifact_json(const char *path, const char *root)
{
    size_t length = root ? strlen(root) : 0;
    if (!root || !starts_with(path, root) || path[length] != '/')
        return json_pack("{so}", "uri", uri_of(path, ""));
    return json_pack("{so ss}", "uri", uri_of(path + length + strspn(path + length, "/"), ""), "uriBaseId",
                     ROOT_NAME);
}

json_t *sarif_place(const char *path, uint32_t line, uint32_t column, const char *root)
{
    struct encoder place = {json_object()};
    encode_member(&place, "artifactLocation", artifact_json(path, root));
    if (line) {
        struct encoder region = {json_object()};
        encode_number(&region, "startLine", line);
        encode_if_known(&region, "startColumn", column);
        encode_member(&place, "region", region.json);
    }
    return place.json;
}

json_t *sarif_function(const char *name)
{
    return json_pack("[{so ss}]", "name", json_from_bytes(name), "kind", "function");
}

struct encoder sarif_result(const char *rule, size_t rule_index, const char *level, const char *message)
{
    return (struct encoder){json_pack("{ss sI ss so}", "ruleId", rule, "ruleIndex", (json_int_t)rule_index,
                                      "level", level, "message", sarif_message(message))};
}

void sarif_add_start(struct text *out, json_t *rules, json_t *invocation, const char *root)
{
    struct encoder run = {json_pack("{s{s{ss ss so}} ss}", "tool", "driver", "name", "gpudbg", "version",
                                    GPUDBG_VERSION, "rules", rules, "columnKind", "unicodeCodePoints")};
    if (root)
        encode_member(&run, "originalUriBaseIds",
                      json_pack("{s{so}}", ROOT_NAME, "uri", uri_of(root, same_text(root, "/") ? "" : "/")));
    if (invocation)
        encode_member(&run, "invocations", json_pack("[o]", invocation));
    text_add(out, "{\"$schema\": \"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                  "sarif-schema-2.1.0.json\",\n\"version\": \"2.1.0\", \"runs\": [{\n");
    text_add_json(out, run.json, JSON_ENSURE_ASCII | JSON_EMBED);
    text_add(out, ",\n\"results\": [");
    json_decref(run.json);
}

void sarif_add_result(struct text *out, struct encoder result)
{
    text_add(out, out->length && out->data[out->length - 1] == '[' ? "\n" : ",\n");
    text_add_json(out, result.json, JSON_ENSURE_ASCII);
    json_decref(result.json);
}

void sarif_add_end(struct text *out)
{
    text_add(out, "\n]}]}\n");
}
