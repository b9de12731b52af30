#include "core/report/render.h"
#include "core/session/printable.h"

struct written_rule {
    UT_hash_handle hh;
    char text[];
};

/* Gives whether it is new. */
static bool note_rule(struct written_rule **written, const struct text *rule, struct text *out)
{
    struct written_rule *entry;
    HASH_FIND(hh, *written, text_string(rule), rule->length, entry);
    if (entry)
        return false;
    if ((entry = calloc(1, sizeof *entry + rule->length))) {
        memcpy(entry->text, text_string(rule), rule->length);
        HASH_ADD_KEYPTR(hh, *written, entry->text, rule->length, entry);
    }
    if (!entry || !entry->hh.tbl) {
        free(entry);
        out->failed = true;
    }
    return true;
}

size_t render_new_suppressions(struct text *out, const struct report *report)
{
    enum { LONGEST_COMMENT = 100 };
    struct written_rule *written = NULL;
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next) {
        const struct finding *finding = &entry->finding;
        /* A rule of a kind that this version lacks would make the whole file unreadable. */
        if (finding->severity == SEVERITY_NOTE || finding->newer_kind || finding->kind == FINDING_PRINTF)
            continue;
        AUTO_TEXT struct text rule = {0};
        suppression_add_for(&rule, finding);
        out->failed |= rule.failed;
        if (!note_rule(&written, &rule, out))
            continue;
        text_format(out, "\n# %s: ", severity_name(finding->severity));
        text_add_printable_up_to(out, finding->message ? finding->message : "", LONGEST_COMMENT);
        text_format(out, "\n%s\n", text_string(&rule));
    }
    size_t count = HASH_COUNT(written);
    RELEASE_TABLE(written, free);
    return count;
}
