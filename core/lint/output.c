/* Diagnostics as text, JSON and SARIF 2.1.0. */
#include "core/lint/lint.h"
#include "core/report/json_text.h"
#include "core/session/printable.h"

#include <ctype.h>

static const struct {
    const char *identifier, *summary;
} rules[] = {
#define LINT_RULE(name, identifier, summary) {identifier, summary},
#include "core/lint/rules.def"
#undef LINT_RULE
};

static const char *const severities[] = {[LINT_WARNING] = "warning", [LINT_ERROR] = "error"};

void lint_add_text(struct text *out, const struct lint_report *report)
{
    VEC_EACH (found, report->diagnostics) {
        text_add_printable(out, report->file);
        if (found->module)
            text_format(out, " (module %u)", found->module);
        text_format(out, ":%u:%u: %s: ", found->line, found->column, severities[found->severity]);
        text_add_printable(out, found->message);
        if (found->source.file) {
            text_add(out, " (at ");
            text_add_printable(out, found->source.file);
            text_format(out, ":%u)", found->source.line);
        }
        text_format(out, " [%s]\n", rules[found->rule].identifier);
    }
}

/* Jansson's constructors pass a failure on as NULL, so it shows here. */
static void add_document(struct text *out, json_t *document)
{
    text_add_json(out, document, JSON_INDENT(2));
    text_add(out, "\n");
    json_decref(document);
}

static json_t *array_of(const struct lint_report *report,
                        json_t *(*encode)(const struct lint_report *, const struct lint_diagnostic *))
{
    json_t *array = json_array();
    VEC_EACH (found, report->diagnostics) {
        if (json_array_append_new(array, encode(report, found)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *number_or_null(uint32_t number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *json_source(const struct image_location *source)
{
    if (!source->file)
        return json_null();
    return json_pack("{so so so}", "file", json_from_bytes(source->file), "line", json_integer(source->line),
                     "column", number_or_null(source->column));
}

static json_t *json_diagnostic(const struct lint_report *report, const struct lint_diagnostic *found)
{
    return json_pack("{ss ss so so so so so so so}", "rule", rules[found->rule].identifier, "severity",
                     severities[found->severity], "message", json_from_bytes(found->message), "file",
                     json_from_bytes(report->file), "module", number_or_null(found->module), "line",
                     json_integer(found->line), "column", json_integer(found->column), "function",
                     found->function ? json_from_bytes(found->function) : json_null(), "source",
                     json_source(&found->source));
}

void lint_add_json(struct text *out, const struct lint_report *report)
{
    add_document(out, json_pack("{si so so so}", "version", 1, "errors", json_integer(report->errors),
                                "warnings", json_integer(report->diagnostics.count - report->errors),
                                "diagnostics", array_of(report, json_diagnostic)));
}

static json_t *uri_of(const char *path)
{
    AUTO_TEXT struct text uri = {0};
    text_add(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        text_format(&uri, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return uri.failed ? NULL : json_string(text_string(&uri));
}

/* A line or a column of 0 is left out. */
static json_t *sarif_place(const char *path, uint32_t line, uint32_t column)
{
    json_t *region = line ? json_pack("{so so*}", "startLine", json_integer(line), "startColumn",
                                      column ? json_integer(column) : NULL)
                          : NULL;
    return json_pack("{s{so} so*}", "artifactLocation", "uri", uri_of(path), "region", region);
}

/* A binary has no lines to show, so its diagnostics are placed in the source, where that is known. */
static json_t *sarif_result(const struct lint_report *report, const struct lint_diagnostic *found)
{
    const struct image_location *source = &found->source;
    json_t *in_file = sarif_place(report->file, found->module ? 0 : found->line, found->column);
    json_t *in_source = source->file ? sarif_place(source->file, source->line, source->column) : NULL;
    bool is_source_first = found->module && in_source;
    json_t *other = is_source_first ? in_file : in_source;
    json_t *function =
        found->function ? json_pack("[{so ss}]", "name", json_from_bytes(found->function), "kind", "function")
                        : NULL;
    return json_pack("{ss si ss s{so} s[{so so*}] so* s{so so so}}", "ruleId", rules[found->rule].identifier,
                     "ruleIndex", (int)found->rule, "level", severities[found->severity], "message", "text",
                     json_from_bytes(found->message), "locations", "physicalLocation",
                     is_source_first ? in_source : in_file, "logicalLocations", function, "relatedLocations",
                     other ? json_pack("[{so}]", "physicalLocation", other) : NULL, "properties", "module",
                     number_or_null(found->module), "ptxLine", json_integer(found->line), "ptxColumn",
                     json_integer(found->column));
}

static json_t *sarif_rules(void)
{
    json_t *array = json_array();
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        json_t *rule =
            json_pack("{ss s{ss}}", "id", rules[i].identifier, "shortDescription", "text", rules[i].summary);
        if (json_array_append_new(array, rule) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

void lint_add_sarif(struct text *out, const struct lint_report *report)
{
    static const char schema[] =
        "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
    json_t *driver =
        json_pack("{ss ss so}", "name", "gpudbg", "version", GPUDBG_VERSION, "rules", sarif_rules());
    add_document(out, json_pack("{ss ss s[{s{so} ss so}]}", "$schema", schema, "version", "2.1.0", "runs",
                                "tool", "driver", driver, "columnKind", "unicodeCodePoints", "results",
                                array_of(report, sarif_result)));
}
