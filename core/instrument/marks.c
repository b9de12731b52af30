#include "core/instrument/marks.h"

enum { WIDEST = 16, WORD = 4 };

struct marks {
    struct pass *pass;
    struct map distances; /* from a root to the register that has its shadow's distance */
    /* For shared memory; no symbols until they are needed. */
    struct ptx_operand table, block_offset, full_word;
};

struct marks *marks_new(struct pass *pass)
{
    return arena_copy(pass->arena, &(struct marks){.pass = pass}, sizeof(struct marks));
}

static int32_t shadow_place(struct pass *pass, const struct root *root)
{
    struct pointer_argument wanted = root->argument;
    wanted.is_for_shadow = true;
    return pass_pointer_place(pass, wanted);
}

static bool is_quick(struct pass *pass, const struct access *access)
{
    const struct root *root = access->root;
    uint32_t size = access->shape.size;
    if (!size || size > WIDEST || size != access->shape.alignment || access->shape.flags & ACCESS_IS_WIDENED)
        return false;
    if (root->kind == ROOT_ARGUMENT)
        return root->is_fixed && shadow_place(pass, root) >= 0;
    return root->kind == ROOT_VARIABLE && access->space == PTX_SHARED && !access->may_be_remote &&
           size >= WORD;
}

bool marks_are_quick(struct marks *marks, const struct region *region)
{
    VEC_EACH (span, region->spans)
        VEC_EACH (access, span->accesses)
            if (access_has_marks(marks->pass, access) && !is_quick(marks->pass, access))
                return false;
    return true;
}

/* ---- Where an access's marks are ---- */

struct place {
    struct ptx_operand address, guard;
    uint32_t bytes;
    struct ptx_operand full; /* what each word of them is, once it is all written */
    bool is_shared;
};

static struct ptx_operand distance_of(struct marks *marks, const struct root *root)
{
    struct pass *pass = marks->pass;
    uintptr_t key = (uintptr_t)root;
    struct ptx_operand *known = map_get(&marks->distances, &key, sizeof key);
    if (!known) {
        struct ptx_stmt *cursor = pass->builder.before;
        ptx_build_before(&pass->builder, pass->entry);
        known = pass_load_limits(pass, shadow_place(pass, root), PTX_B64).items;
        ptx_build_before(&pass->builder, cursor);
        map_put(pass->arena, &marks->distances, arena_copy(pass->arena, &key, sizeof key), sizeof key, known);
    }
    return *known;
}

static void start_shared(struct marks *marks)
{
    struct pass *pass = marks->pass;
    struct ptx_builder *builder = &pass->builder;
    struct ptx_stmt *cursor = builder->before;
    ptx_build_before(builder, pass->entry);
    ptx_emit_call(builder, pass_helper(pass, HELPER_LOCATE_MARKS), PTX_OPERANDS(pass_prepare_frame(pass)));
    marks->table = PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, found_written));
    marks->full_word = PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, start));
    marks->block_offset = PTX_VALUE(builder, PTX_B32, "ld.local.b32", PASS_FRAME(pass, size));
    ptx_build_before(builder, cursor);
}

static struct place shared_place(struct marks *marks, const struct span *span, const struct access *access)
{
    enum { SCALE = sizeof(uint64_t) / WORD };
    struct ptx_builder *builder = &marks->pass->builder;
    if (!marks->table.symbol)
        start_shared(marks);
    struct ptx_operand offset =
        PTX_VALUE(builder, PTX_B32, "add.s32",
                  pass_emit_sum(marks->pass, span->address, access->shape.offset), marks->block_offset);
    offset = PTX_VALUE(builder, PTX_B32, "and.b32", offset, ptx_int((int64_t)(SHARED_MARKS - 1) * WORD));
    struct ptx_operand word =
        PTX_VALUE(builder, PTX_B64, "mad.wide.u32", offset, ptx_int(SCALE), marks->table);
    return (struct place){ptx_mem(word.symbol, 0), .bytes = access->shape.size * SCALE,
                          .full = marks->full_word, .is_shared = true};
}

static struct place place_of(struct marks *marks, const struct span *span, const struct access *access,
                             struct ptx_operand fails)
{
    struct ptx_builder *builder = &marks->pass->builder;
    struct place place;
    fails.negated = true;
    if (access->root->kind == ROOT_VARIABLE) {
        place = shared_place(marks, span, access);
        place.guard = fails;
    } else {
        struct ptx_operand distance = distance_of(marks, access->root);
        struct ptx_operand shadow = PTX_VALUE(builder, PTX_B64, "add.s64", span->address, distance);
        place = (struct place){ptx_mem(shadow.symbol, access->shape.offset),
                               PTX_VALUE(builder, PTX_PRED, "setp.ne.and.b64", distance, ptx_int(0), fails),
                               access->shape.size, ptx_int(-1), false};
    }
    if (access->guard.symbol)
        place.guard = pass_emit_both(marks->pass, access->guard, place.guard);
    return place;
}

/* ---- Reading and setting them, 8 bytes at a time ---- */

static unsigned piece_bits(const struct place *place)
{
    return 8 * (place->bytes < sizeof(uint64_t) ? place->bytes : sizeof(uint64_t));
}

static void test_place(struct ptx_builder *builder, struct place place, struct ptx_operand missing)
{
    unsigned bits = piece_bits(&place);
    const char *load =
        arena_format(builder->arena, "ld.volatile.global.%c%u", place.is_shared ? 'u' : 's', bits);
    for (uint32_t at = 0; at < place.bytes; at += bits / 8, place.address.offset += bits / 8) {
        struct ptx_operand word = PTX_VALUE(builder, PTX_B64, "mov.b64", place.full);
        ptx_guard(PTX_EMIT(builder, load, word, place.address), place.guard.symbol, place.guard.negated);
        PTX_EMIT(builder, "setp.ne.or.u64", missing, word, place.full, missing);
    }
}

static void set_place(struct ptx_builder *builder, struct place place)
{
    unsigned bits = piece_bits(&place);
    const char *store =
        place.is_shared ? "red.global.max.u64" : arena_format(builder->arena, "st.volatile.global.b%u", bits);
    for (uint32_t at = 0; at < place.bytes; at += bits / 8, place.address.offset += bits / 8)
        ptx_guard(PTX_EMIT(builder, store, place.address, place.full), place.guard.symbol,
                  place.guard.negated);
}

static bool is_judged(const struct access *access)
{
    return access->shape.flags & ACCESS_READS && (access->shape.used || !access->may_read_unwritten);
}

void marks_emit(struct marks *marks, const struct region *region, struct ptx_operand fails)
{
    struct ptx_builder *builder = &marks->pass->builder;
    /* A copy, so that the loads need not wait for each other's results. */
    struct ptx_operand is_outside = PTX_VALUE(builder, PTX_PRED, "mov.pred", fails);
    VEC_EACH (span, region->spans)
        VEC_EACH (access, span->accesses)
            if (access_has_marks(marks->pass, access) && is_judged(access))
                test_place(builder, place_of(marks, span, access, is_outside), fails);
    VEC_EACH (span, region->spans)
        VEC_EACH (access, span->accesses)
            if (access_has_marks(marks->pass, access) && access->shape.flags & ACCESS_WRITES)
                set_place(builder, place_of(marks, span, access, fails));
}
