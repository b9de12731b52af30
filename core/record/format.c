/* A field's place in its list is its place in files, so new ones go last. */
#include "core/record/format.h"

/* clang-format off */
#define FIELD(type, member) \
    {_Generic(((type *)0)->member, uint64_t: FIELD_NUMBER, const char *: FIELD_TEXT, struct blob: FIELD_BLOB), \
     offsetof(type, member)}

#define F(member) FIELD(struct recorded_launch, member)
static const struct field launch[] = {
    F(kernel), F(number), F(grid[0]), F(grid[1]), F(grid[2]), F(block[0]), F(block[1]), F(block[2]),
    F(shared_bytes), F(capability), F(checks), F(program), F(release), F(stack), F(has_ended), F(result),
    F(omitted), {0}};
#undef F

static const struct field bytes[] = {{FIELD_BLOB, 0}, {0}};

#define F(member) FIELD(struct recorded_setting, member)
static const struct field setting[] = {F(group), F(id), F(values[0]), F(values[1]), F(values[2]), {0}};
#undef F

#define F(member) FIELD(struct recorded_memory, member)
static const struct field memory[] = {
    F(base), F(size), F(guard), F(layer), F(number), F(flags), F(name), F(symbol), F(allocated_at), F(freed_at),
    F(before), F(after), F(written), {0}};
#undef F

#define F(member) FIELD(struct recorded_frame, member)
static const struct field frame[] = {F(stack), F(function), F(file), F(object), F(line), F(offset), F(build_id), {0}};
#undef F
/* clang-format on */

const struct record_layout record_layouts[RECORD_KINDS] = {
    [RECORD_LAUNCH] = {"LNCH", launch},  [RECORD_IMAGE] = {"IMAG", bytes},
    [RECORD_ARGUMENT] = {"ARGU", bytes}, [RECORD_SETTING] = {"SETT", setting},
    [RECORD_MEMORY] = {"MEMO", memory},  [RECORD_FRAME] = {"FRAM", frame},
};
