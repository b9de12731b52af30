#include "core/inspect/ledger.h"

enum { SHARE_OF_ROOM = 1000 };

const char *trouble_name(enum trouble trouble)
{
    return trouble == TROUBLE_NAN ? "nan" : "inf";
}

uint64_t record_first_bad_launch(const struct buffer_record *record)
{
    uint64_t nan = record->onsets[TROUBLE_NAN].launch, inf = record->onsets[TROUBLE_INF].launch;
    return !nan || (inf && inf < nan) ? inf : nan;
}

void record_free(struct buffer_record *record)
{
    if (!record)
        return;
    for (int trouble = 0; trouble < TROUBLE_KINDS; trouble++)
        free(record->onsets[trouble].kernel);
    free(record->label);
    free(record->name);
    free(record);
}

bool ledger_put(struct ledger *ledger, struct buffer_record *record)
{
    struct buffer_record *known;
    HASH_FIND(hh, ledger->records, &record->id, sizeof record->id, known);
    if (!known) {
        HASH_ADD(hh, ledger->records, id, sizeof record->id, record);
        return record->hh.tbl;
    }
    struct buffer_record old = *known;
    *known = *record;
    known->hh = old.hh;
    *record = old;
    record_free(record);
    return true;
}

bool ledger_admit(struct ledger *ledger, struct buffer_record *record, bool is_singled_out)
{
    uint64_t count = HASH_COUNT(ledger->records);
    uint64_t shares = record_is_problem(record) ? 3 : is_singled_out ? 2 : 1;
    if (record->id || count >= shares * SHARE_OF_ROOM)
        return record->id;
    record->id = count + 1;
    HASH_ADD(hh, ledger->records, id, sizeof record->id, record);
    if (!record->hh.tbl)
        record->id = 0;
    return record->id;
}

void ledger_release(struct ledger *ledger)
{
    struct buffer_record *record = ledger->records;
    HASH_CLEAR(hh, ledger->records);
    for (struct buffer_record *next; record; record = next) {
        next = record->hh.next;
        record_free(record);
    }
    *ledger = (struct ledger){0};
}
