/* The words for a NaN or an Inf. */
#include "core/session/events.h"

static const char *escape_of(const struct site *site)
{
    return site->kind == SITE_STORE ? "stored" : "converted";
}

static char *describe_escape(const struct site *sink)
{
    const struct image_location *location = sink->location;
    while (location && location->inlined_at)
        location = location->inlined_at;
    if (!location)
        return text_new("%s at PTX line %u", escape_of(sink), sink->ptx_line);
    return text_new("%s at %s:%u", escape_of(sink), basename(location->file), location->line);
}

static char *describe_birth(const char *what, const struct site *site)
{
    const char *mnemonic = site->instruction;
    if (*mnemonic == '@' && strchr(mnemonic, ' '))
        mnemonic = strchr(mnemonic, ' ') + 1;
    return text_new("%s from %.*s", what, (int)strcspn(mnemonic, " %"), mnemonic);
}

void sighting_describe_float(struct finding *finding, const struct sighting *sighting)
{
    const struct device_event *event = &sighting->event;
    const struct site *site = sighting_site(sighting);
    const char *what = event->outcome == OUTCOME_NAN ? "NaN" : "Inf";
    finding->kind = event->outcome == OUTCOME_NAN ? FINDING_NAN : FINDING_INF;
    finding->severity = SEVERITY_WARNING;
    if (site->kind == SITE_BIRTH) {
        finding->message = describe_birth(what, site);
        finding->detail = describe_escape(&sighting->plan->sites.items[event->value]);
        return;
    }
    finding->message = text_new("%s %s", what, escape_of(site));
    finding->detail = strdup("this is where it got out; GPUDBG_FLOAT_ORIGIN=exact finds where it was born");
    bool may_be_mask = event->outcome == OUTCOME_INF && event->value >> 31;
    if (may_be_mask || sighting->follows_not_finite) {
        finding->severity = SEVERITY_NOTE;
        finding->remark = strdup(may_be_mask ? "it is negative, so it may be a mask"
                                             : "it may only be passing on one that was reported before");
    }
}
