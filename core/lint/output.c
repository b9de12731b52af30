/* Diagnostics as text, JSON and SARIF 2.1.0. */
#include "core/lint/lint.h"
#include "core/report/json_text.h"
#include "core/report/sarif.h"
#include "core/session/printable.h"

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

/* A binary has no lines to show, so its diagnostics are placed in the source, where that is known. */
static struct encoder result_of(const struct lint_report *report, const struct lint_diagnostic *found)
{
    const struct image_location *source = &found->source;
    json_t *in_file = sarif_place(report->file, found->module ? 0 : found->line, found->column, NULL);
    json_t *in_source = source->file ? sarif_place(source->file, source->line, source->column, NULL) : NULL;
    bool is_source_first = found->module && in_source;
    json_t *other = is_source_first ? in_file : in_source;
    struct encoder result =
        sarif_result(rules[found->rule].identifier, found->rule, severities[found->severity], found->message);
    encode_member(&result, "locations",
                  json_pack("[{so so*}]", "physicalLocation", is_source_first ? in_source : in_file,
                            "logicalLocations", found->function ? sarif_function(found->function) : NULL));
    if (other)
        encode_member(&result, "relatedLocations", json_pack("[{so}]", "physicalLocation", other));
    encode_member(&result, "properties",
                  json_pack("{so so so}", "module", number_or_null(found->module), "ptxLine",
                            json_integer(found->line), "ptxColumn", json_integer(found->column)));
    return result;
}

void lint_add_sarif(struct text *out, const struct lint_report *report)
{
    struct encoder all = {json_array()};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        encode_element(&all, sarif_rule(rules[i].identifier, rules[i].summary));
    sarif_add_start(out, all.json, NULL, NULL);
    VEC_EACH (found, report->diagnostics)
        sarif_add_result(out, result_of(report, found));
    sarif_add_end(out);
}
