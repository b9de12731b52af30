/* Tells the race check's helpers of each access to global or shared memory. */
#include "core/instrument/race_pass.h"

enum { LARGEST_GRANULE = 16 };

static unsigned spaces_of(enum ptx_space space)
{
    return (space == PTX_GLOBAL || space == PTX_GENERIC ? IN_GLOBAL : 0) |
           (space == PTX_SHARED || space == PTX_GENERIC ? IN_SHARED : 0);
}

static bool is_own_copy(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_CP && instr->count >= 3 && !ptx_has(instr, "bulk");
}

void race_survey_access(struct race_rewrite *kernel, const struct ptx_stmt *instr, bool is_in_callee)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    bool writes = opcode == PTX_OP_ST || opcode == PTX_OP_ATOM || opcode == PTX_OP_RED ||
                  opcode == PTX_OP_STMATRIX || (opcode == PTX_OP_CP && instr->count >= 3) ||
                  (opcode == PTX_OP_WMMA && ptx_has(instr, "store"));
    unsigned spaces = access_is_in(instr) ? spaces_of(instr->mnemonic->spaces[0]) : 0;
    kernel->written |= writes ? spaces : 0;
    kernel->written_in_callees |= is_in_callee && writes ? spaces : 0;
    kernel->used_in_callees |= !is_in_callee ? 0 : opcode == PTX_OP_CP ? IN_GLOBAL | IN_SHARED : spaces;
    kernel->features |= is_own_copy(instr) ? RACE_COPIES : 0;
}

/* ---- What an access is ---- */

static bool is_atomic(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_ATOM || ptx_opcode(instr) == PTX_OP_RED || ptx_has(instr, "relaxed") ||
           ptx_has(instr, "acquire") || ptx_has(instr, "release");
}

static bool is_volatile(const struct ptx_stmt *instr)
{
    return ptx_has(instr, "volatile") || ptx_has(instr, "cv");
}

bool race_may_be_flag(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) != PTX_OP_CP && (is_atomic(instr) || is_volatile(instr));
}

static unsigned traits_of(const struct race_pass *race, const struct access *access)
{
    const struct ptx_stmt *instr = access->instr;
    bool writes = access->shape.flags & ACCESS_WRITES;
    if (ptx_opcode(instr) == PTX_OP_CP)
        return !writes ? 0 : is_own_copy(instr) ? RACE_ASYNC : ptx_has(instr, "reduce") ? RACE_STRONG : 0;
    if (ptx_opcode(instr) == PTX_OP_WMMA)
        return RACE_BY_WARP;
    unsigned roles = ptx_opcode(instr) == PTX_OP_LD ? race_roles_of(race, instr) : 0,
             doubt = access->may_read_unwritten ? RACE_DOUBTFUL : 0;
    if (is_atomic(instr))
        return doubt | RACE_STRONG | (ptx_has(instr, "cta") ? RACE_NARROW : 0) |
               (access->shape.flags & ACCESS_READS && writes && !race_has_used_result(race->pass, instr)
                    ? RACE_BLIND
                    : 0);
    if (roles & ROLE_COMPARED || (is_volatile(instr) && roles & ROLE_ENDS_LOOP))
        return doubt | RACE_STRONG;
    return doubt | (is_volatile(instr) ? RACE_VOLATILE | (roles & ROLE_STEERS ? RACE_STEERS : 0) : 0);
}

static bool has_usual_address(const struct access *access)
{
    const struct ptx_symbol *base = access->address.symbol;
    return access->address.kind == PTX_OPERAND_ADDRESS &&
           (!base || base->kind == PTX_SYM_VARIABLE ||
            (base->kind == PTX_SYM_REGISTER && base->vector == 1 && ptx_type_info(base->type)->bits >= 32));
}

static void note_write(struct race_rewrite *kernel, const struct tracked *tracked)
{
    const struct access *access = &tracked->access;
    /* Bulk copies and the lines of matrices are aligned to that. */
    uint32_t size =
        access->length || access->lines || access->most > LARGEST_GRANULE ? LARGEST_GRANULE : access->most;
    for (int space = 0; space < RACE_SPACES; space++) {
        if (!(tracked->spaces >> space & 1))
            continue;
        kernel->has_atomics[space] |= tracked->traits & RACE_STRONG;
        if (!kernel->narrowest[space] || size < kernel->narrowest[space])
            kernel->narrowest[space] = size;
    }
}

static bool needs_caller(struct pass *pass, const struct tracked *tracked)
{
    bool has_value = tracked->access.shape.flags & ACCESS_WRITES &&
                     !(tracked->traits & (RACE_STRONG | RACE_BY_WARP)) &&
                     ptx_opcode(tracked->access.instr) != PTX_OP_CP;
    return !has_value && !pass->original->is_kernel &&
           !location_is_users(pass_locate(pass, tracked->access.instr));
}

static void track(struct race_pass *race, tracked_list *all, struct access *access)
{
    struct tracked tracked = {.spaces = spaces_of(access->space)};
    if (!tracked.spaces)
        return;
    if (!has_usual_address(access)) {
        kernel_note_gap(race->pass->kernel, "unusual addresses");
        return;
    }
    access->root = roots_of(race->roots, &access->address);
    if (access->may_be_remote && access->root->kind != ROOT_VARIABLE)
        kernel_note_gap(race->pass->kernel, "other blocks' shared memory");
    if (access->space == PTX_GENERIC && access->root->kind <= ROOT_VARIABLE)
        tracked.spaces = spaces_of(access->root->space);
    tracked.access = *access;
    tracked.traits = traits_of(race, access);
    tracked.traits |= needs_caller(race->pass, &tracked) ? RACE_HAS_CALLER : 0;
    if (tracked.spaces)
        VEC_PUSH(race->pass->arena, *all, tracked);
}

/* ---- The calls ---- */

/* Unrolled copies of an access, and those in the other variant, have one number. */
static uint32_t site_for(struct race_pass *race, const struct tracked *tracked)
{
    struct pass *pass = race->pass;
    const struct access *access = &tracked->access;
    unsigned flags = access->shape.flags & (ACCESS_READS | ACCESS_WRITES);
    int32_t argument = access->root->kind == ROOT_ARGUMENT ? (int32_t)access->root->argument.argument : -1;
    const char *key = arena_format(pass->arena, "%s %d %u %u %u", pass->original->symbol->name, argument,
                                   flags, tracked->traits, access->most);
    const struct image_location *location = pass_locate(pass, access->instr);
    if (!location)
        key = arena_format(pass->arena, "%s %u:%u", key, access->instr->line, access->instr->column);
    for (; location; location = location->inlined_at)
        key = arena_format(pass->arena, "%s %p:%u:%u", key, location->file, location->line, location->column);
    uint32_t *known = map_get(&race->kernel->sites, key, strlen(key));
    if (known)
        return *known;
    struct site site = {
        .kind = flags == ACCESS_READS    ? SITE_READ
                : flags == ACCESS_WRITES ? SITE_WRITE
                                         : SITE_ATOMIC,
        .access = {.size = access->shape.size,
                   .flags = flags,
                   .element = access->is_collective ? 0 : access->shape.element,
                   .race_traits = tracked->traits},
        .argument = argument,
    };
    uint32_t number = pass_add_site(pass, access->instr, site);
    map_put(pass->arena, &race->kernel->sites, key, strlen(key),
            arena_copy(pass->arena, &number, sizeof number));
    return number;
}

static struct ptx_operand emit_low_word(struct ptx_builder *builder, struct ptx_operand value,
                                        enum ptx_type type)
{
    enum { WORD_BITS = 32, SPREAD = 31 };
    uint32_t bits = ptx_type_info(type)->bits;
    if (!value.symbol) {
        uint64_t literal = ptx_literal_bits(&value, type) & (bits < 64 ? (1ULL << bits) - 1 : UINT64_MAX);
        return ptx_int((uint32_t)((literal >> WORD_BITS) * SPREAD + literal));
    }
    uint32_t held =
        ptx_register_of(&value) && value.symbol->vector == 1 ? ptx_type_info(value.symbol->type)->bits : 0;
    if (held != 16 && held != 32 && held != 64)
        return (struct ptx_operand){0};
    enum ptx_type plain = held == 16 ? PTX_B16 : held == 32 ? PTX_B32 : PTX_B64;
    value = PTX_VALUE(builder, plain, ptx_typed(builder, "mov", plain), value);
    if (bits == 32 && held == 32)
        return value;
    if (bits < 64)
        return PTX_VALUE(builder, PTX_B32, arena_format(builder->arena, "cvt.u32.u%u", bits), value);
    struct ptx_operand low = ptx_sym(ptx_new_register(builder, PTX_B32)),
                       high = ptx_sym(ptx_new_register(builder, PTX_B32));
    PTX_EMIT(builder, "mov.b64", ptx_vector(builder, PTX_OPERANDS(low, high)), value);
    return PTX_VALUE(builder, PTX_B32, "mad.lo.u32", high, ptx_int(SPREAD), low);
}

/* Something that differs between threads, for a write whose value is not at hand. */
static struct ptx_operand emit_unknown_value(struct race_pass *race)
{
    return PTX_VALUE(&race->pass->builder, PTX_B32, "ld.local.b32",
                     ptx_mem(race->state.symbol, offsetof(struct race_thread, who)));
}

/* A word that is the same for writes of the same value. For a copy, that is of the same source. */
static struct ptx_operand emit_value(struct race_pass *race, const struct ptx_stmt *write)
{
    enum { SPREAD = 0x01000193 };
    struct ptx_builder *builder = &race->pass->builder;
    struct ptx_operand sum = {0};
    if (ptx_opcode(write) == PTX_OP_CP)
        return emit_low_word(builder,
                             access_emit_address(race->pass, write->operands[1], write->mnemonic->spaces[1]),
                             PTX_B64);
    if (ptx_opcode(write) != PTX_OP_ST && ptx_opcode(write) != PTX_OP_STMATRIX)
        return emit_unknown_value(race);
    for (uint32_t i = 0; i < ptx_element_count(&write->operands[1]); i++) {
        struct ptx_operand word =
            emit_low_word(builder, *ptx_element_at(&write->operands[1], i), write->mnemonic->types[0]);
        if (!word.symbol && word.kind != PTX_OPERAND_INTEGER)
            return emit_unknown_value(race);
        sum = i ? PTX_VALUE(builder, PTX_B32, "mad.lo.u32", sum, ptx_int(SPREAD), word) : word;
    }
    return sum;
}

static void call_helpers(struct race_pass *race, const struct tracked *tracked, enum helper full,
                         const struct ptx_operand *arguments, uint32_t count)
{
    const struct access *access = &tracked->access;
    struct ptx_operand is_needed = {0};
    if (tracked->spaces != (IN_GLOBAL | IN_SHARED) && !access->lines &&
        access->most == access->shape.alignment)
        is_needed = race_try(race, full + 1 + (tracked->spaces == IN_SHARED), arguments, count);
    race_call(race, full, is_needed, arguments, count);
}

static struct ptx_operand value_for(struct race_pass *race, const struct tracked *tracked)
{
    return tracked->traits & RACE_HAS_CALLER ? ptx_int(0) : emit_value(race, tracked->access.instr);
}

static struct ptx_operand emit_own_site(struct race_pass *race, const struct tracked *tracked)
{
    struct tracked doubtful = *tracked;
    doubtful.traits |= RACE_DOUBTFUL;
    struct ptx_operand site = ptx_int(site_for(race, tracked));
    if (!tracked->is_doubtful.symbol || !race_has_site(race, &doubtful))
        return site;
    return PTX_VALUE(&race->pass->builder, PTX_B32, "selp.b32", ptx_int(site_for(race, &doubtful)), site,
                     tracked->is_doubtful);
}

struct ptx_operand race_emit_site(struct race_pass *race, const struct tracked *tracked)
{
    struct pass *pass = race->pass;
    struct ptx_operand site = emit_own_site(race, tracked);
    if (!(tracked->traits & RACE_HAS_CALLER))
        return site;
    return PTX_VALUE(&pass->builder, PTX_B32, "or.b32",
                     PTX_VALUE(&pass->builder, PTX_B32, "ld.local.b32", PASS_FRAME(pass, race_caller)), site);
}

bool race_has_site(struct race_pass *race, const struct tracked *tracked)
{
    if (site_for(race, tracked) < RACE_SITES)
        return true;
    kernel_note_gap(race->pass->kernel, "races in part of so large a kernel");
    return false;
}

void race_call_for(struct race_pass *race, const struct tracked *tracked, struct ptx_operand address,
                   struct ptx_operand size)
{
    if (!race_has_site(race, tracked))
        return;
    struct ptx_operand site = race_emit_site(race, tracked);
    if (!(tracked->access.shape.flags & ACCESS_WRITES)) {
        call_helpers(race, tracked, HELPER_RACE_READ, PTX_OPERANDS(address, size, site));
    } else if (tracked->traits & RACE_STRONG) {
        call_helpers(race, tracked, HELPER_RACE_ATOMIC, PTX_OPERANDS(address, size, site));
        /* To other blocks it is a plain write, whose record must not be left out for wider atomics'. */
        if (tracked->traits & RACE_NARROW && tracked->spaces & IN_GLOBAL)
            call_helpers(race, tracked, HELPER_RACE_WRITE, PTX_OPERANDS(address, size, site, ptx_int(0)));
    } else if (tracked->traits & RACE_ASYNC) {
        RACE_CALL(race, HELPER_RACE_COPY, (struct ptx_operand){0}, address, size, site,
                  value_for(race, tracked));
    } else {
        call_helpers(race, tracked, HELPER_RACE_WRITE,
                     PTX_OPERANDS(address, size, site, value_for(race, tracked)));
    }
}

void race_skip_unless(struct ptx_builder *builder, struct ptx_operand condition, struct ptx_symbol *after)
{
    if (condition.symbol)
        ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(after)), condition.symbol, !condition.negated);
}

/* Each of the first lanes stands for one line of the tile. */
static void call_for_tile(struct race_pass *race, const struct tracked *tracked, struct ptx_operand address,
                          struct ptx_symbol *after)
{
    struct pass *pass = race->pass;
    struct ptx_builder *builder = &pass->builder;
    const struct access *tile = &tracked->access;
    struct ptx_operand lane = pass_read_special(pass, "%laneid"),
                       stride = access_emit_tile_stride(pass, tile->instr);
    race_skip_unless(builder, PTX_VALUE(builder, PTX_PRED, "setp.lt.u32", lane, ptx_int(tile->lines)), after);
    race_call_for(race, tracked, PTX_VALUE(builder, PTX_B64, "mad.wide.u32", lane, stride, address),
                  ptx_int(tile->line_bytes));
}

static bool is_unused(const struct pass *pass, const struct ptx_operand *result)
{
    return result->kind == PTX_OPERAND_SINK ||
           (ptx_register_of(result) && !ptx_uses_of(&pass->uses, result->symbol)->reads.count);
}

/* The compiler joins reads into a vector even if some of its elements are not wanted. */
static void call_for_vector(struct race_pass *race, const struct tracked *tracked, struct ptx_operand address)
{
    const struct ptx_operand *results = tracked->access.instr->operands;
    int64_t element = tracked->access.shape.element;
    for (uint32_t first = 0, end; first < results->count; first = end + 1) {
        for (end = first; end < results->count && !is_unused(race->pass, &results->items[end]);)
            end++;
        if (end > first)
            race_call_for(race, tracked, pass_emit_sum(race->pass, address, first * element),
                          ptx_int((end - first) * element));
    }
}

static void add_call(struct race_pass *race, const struct tracked *tracked)
{
    const struct access *access = &tracked->access;
    struct ptx_builder *builder = &race->pass->builder;
    if (access->shape.flags & ACCESS_WRITES)
        note_write(race->kernel, tracked);
    ptx_build_before(builder, access->instr);
    struct ptx_symbol *after = ptx_new_label(builder);
    race_skip_unless(builder, tracked->is_needed, after);
    race_skip_unless(builder, access->guard, after);
    struct ptx_operand address = access_emit_address(race->pass, access->address, access->space);
    if (access->lines)
        call_for_tile(race, tracked, address, after);
    else if (ptx_opcode(access->instr) == PTX_OP_LD && access->instr->operands->count)
        call_for_vector(race, tracked, address);
    else
        race_call_for(race, tracked, address,
                      access->length ? ptx_sym(access->length) : ptx_int(access->most));
    ptx_emit_label(builder, after);
}

static struct ptx_operand emit_any_need(struct pass *pass, const tracked_list *all)
{
    VEC_EACH (tracked, *all)
        if (!tracked->is_safe && !tracked->is_needed.symbol)
            return tracked->is_needed;
    struct ptx_operand any = {0};
    struct map seen = {0};
    ptx_build_before(&pass->builder, pass->entry);
    VEC_EACH (tracked, *all) {
        if (tracked->is_safe || map_get(&seen, &tracked->is_needed.symbol, sizeof(void *)))
            continue;
        map_put(pass->arena, &seen, &tracked->is_needed.symbol, sizeof(void *), pass);
        any = any.symbol ? PTX_VALUE(&pass->builder, PTX_PRED, "or.pred", any, tracked->is_needed)
                         : tracked->is_needed;
    }
    return any;
}

struct ptx_operand race_add_accesses(struct race_pass *race, ptx_stmts instrs)
{
    struct pass *pass = race->pass;
    tracked_list all = {0};
    VEC_EACH (instr, instrs) {
        struct access found[MAX_INSTR_ACCESSES];
        if (ptx_opcode(*instr) == PTX_OP_MAPA)
            kernel_note_gap(pass->kernel, "other blocks' shared memory");
        if (!access_is_in(*instr))
            continue;
        uint32_t count = access_describe(pass, *instr, found);
        if (!count)
            kernel_note_gap(pass->kernel, access_family(pass, *instr));
        /* An mbarrier is followed as synchronisation. */
        bool is_mbarrier = ptx_opcode(*instr) == PTX_OP_MBARRIER || (*instr)->count == 1;
        for (uint32_t i = 0; i < count && !is_mbarrier; i++)
            track(race, &all, &found[i]);
    }
    race_find_needs(race, &all);
    race_add_plain_reads(race, &all);
    VEC_EACH (tracked, all) {
        struct ptx_stmt *instr = tracked->access.instr;
        if (!tracked->is_safe && !race_is_plain_read(tracked))
            add_call(race, tracked);
        if (race_may_be_flag(instr))
            race_add_flag(race, instr, tracked->traits);
    }
    return emit_any_need(pass, &all);
}
