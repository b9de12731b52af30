#include "core/instrument/unwritten.h"

#include "core/instrument/taint.h"

enum { WARP = 32, MATRIX_ROWS = 8, HALF = 2, WORD = 4 };

#define BYTES_IN_ORDER 0x0706050403020100LL

struct followed_read {
    struct ptx_stmt *instr;
    const struct taint *results; /* NULL for a copy */
    ptx_stmts clearing;          /* which sets them to 0 */
};

struct unwritten {
    struct taints *taints;
    struct map reads; /* from an instruction's address to its followed_read */
};

/* ---- Which bytes a register has ---- */

/* Byte i is at `offset`, plus byte i of `offsets`, plus `stride` times byte i of `lines`. */
struct byte_layout {
    struct ptx_operand offset, size, offsets, lines, stride;
};

static const struct ptx_operand *values_of(const struct ptx_stmt *access)
{
    return &access->operands[step_of(access) == STEP_STORE];
}

static bool has_known_layout(const struct ptx_stmt *access)
{
    if (!step_moves_matrix(access))
        return ptx_access_size(access);
    for (uint32_t i = 0; i < ptx_element_count(values_of(access)); i++)
        if (!step_width(ptx_element_at(values_of(access), i)))
            return false;
    return !access->guard && (ptx_opcode(access) == PTX_OP_WMMA || ptx_has(access, "m8n8"));
}

static struct ptx_operand from_lane(struct ptx_builder *builder, struct ptx_operand word,
                                    struct ptx_operand lane, uint32_t further)
{
    return PTX_VALUE(builder, PTX_B32, "shfl.sync.idx.b32", word,
                     PTX_VALUE(builder, PTX_B32, "add.u32", lane, ptx_int(further)), ptx_int(WARP - 1),
                     ptx_int(UINT32_MAX));
}

/* Each of a matrix's eight rows has its address in one lane. A lane holds two neighbours of a row, or if the
 * matrix is transposed, of a column. */
static void lay_out_rows(struct pass *pass, const struct ptx_stmt *access, struct ptx_operand address,
                         struct byte_layout *layouts)
{
    struct ptx_builder *builder = &pass->builder;
    bool is_transposed = ptx_has(access, "trans");
    struct ptx_operand own =
        step_width(&address) == 64 ? PTX_VALUE(builder, PTX_B32, "cvt.u32.u64", address) : address;
    struct ptx_operand lane = pass_read_special(pass, "%laneid");
    struct ptx_operand group = PTX_VALUE(builder, PTX_B32, "shr.u32", lane, ptx_int(2));
    struct ptx_operand pair = PTX_VALUE(builder, PTX_B32, "shl.b32",
                                        PTX_VALUE(builder, PTX_B32, "and.b32", lane, ptx_int(3)), ptx_int(1));
    struct ptx_operand row = is_transposed ? pair : group, column = is_transposed ? group : pair;
    for (uint32_t i = 0; i < ptx_element_count(values_of(access)); i++) {
        struct ptx_operand start = from_lane(builder, own, row, i * MATRIX_ROWS);
        struct ptx_operand offset = PTX_VALUE(builder, PTX_B32, "mad.lo.u32", column, ptx_int(HALF),
                                              PTX_VALUE(builder, PTX_B32, "sub.u32", start, own));
        layouts[i] =
            (struct byte_layout){offset, ptx_int(WORD), ptx_int(BYTES_IN_ORDER), ptx_int(0), ptx_int(0)};
        if (!is_transposed)
            continue;
        layouts[i].offsets = ptx_int(0x01000100);
        layouts[i].lines = ptx_int(0x01010000);
        layouts[i].stride =
            PTX_VALUE(builder, PTX_B32, "sub.u32", from_lane(builder, own, row, i * MATRIX_ROWS + 1), start);
    }
}

/* The load from global memory that lays a tile out as `access` does. */
static const char *tile_load_like(struct arena *arena, const struct ptx_stmt *access)
{
    const char *text = "wmma";
    for (uint32_t i = 0; i < access->mnemonic->modifier_count; i++) {
        const char *word = access->mnemonic->modifiers[i];
        if (!starts_with(word, "shared") && !same_text(word, "global"))
            text = arena_join(arena, text, ".",
                              same_text(word, "store") ? "load"
                              : same_text(word, "d")   ? "c"
                                                       : word);
    }
    return text;
}

static const struct ptx_operand *load_tile(struct ptx_builder *builder, const struct ptx_stmt *access,
                                           struct ptx_operand address)
{
    const struct ptx_operand *values = values_of(access);
    uint32_t count = ptx_element_count(values);
    struct ptx_operand *words = ARENA_ARRAY(builder->arena, struct ptx_operand, count);
    for (uint32_t i = 0; i < count; i++)
        words[i] = ptx_sym(
            ptx_new_register(builder, step_width(ptx_element_at(values, i)) == 64 ? PTX_B64 : PTX_B32));
    PTX_EMIT(builder, tile_load_like(builder->arena, access), ptx_vector(builder, words, count), address,
             ptx_int(TILE_LINE_BYTES * 8 / ptx_type_info(access->mnemonic->types[0])->bits));
    for (uint32_t i = 0; i < count; i++)
        words[i] =
            step_width(&words[i]) == 64 ? words[i] : PTX_VALUE(builder, PTX_B64, "cvt.u64.u32", words[i]);
    return words;
}

/* Which lane has which element of a tile is not documented, so the same load is made of two known tiles. */
static void lay_out_tile(struct pass *pass, struct ptx_stmt *access, struct byte_layout *layouts)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_symbol *table = ptx_emit_call(builder, pass_helper(pass, HELPER_LOCATE_UNWRITTEN),
                                             PTX_OPERANDS(pass_prepare_frame(pass)))
                                   .symbol;
    const struct ptx_operand *lines =
        load_tile(builder, access, ptx_mem(table, offsetof(struct unwritten_table, lines)));
    const struct ptx_operand *offsets =
        load_tile(builder, access, ptx_mem(table, offsetof(struct unwritten_table, offsets)));
    struct ptx_operand stride = access_emit_tile_stride(pass, access);
    for (uint32_t i = 0; i < ptx_element_count(values_of(access)); i++)
        layouts[i] =
            (struct byte_layout){ptx_int(0), ptx_int(step_width(ptx_element_at(values_of(access), i)) / 8),
                                 offsets[i], lines[i], stride};
}

/* One for each of its registers. `address` holds the one that this lane gives it. */
static const struct byte_layout *lay_out(struct pass *pass, struct ptx_stmt *access,
                                         struct ptx_operand address)
{
    uint32_t count = ptx_element_count(values_of(access)), size = ptx_access_size(access) / count;
    struct byte_layout *layouts = ARENA_ARRAY(pass->arena, struct byte_layout, count);
    if (ptx_opcode(access) == PTX_OP_WMMA)
        lay_out_tile(pass, access, layouts);
    else if (step_moves_matrix(access))
        lay_out_rows(pass, access, address, layouts);
    for (uint32_t i = 0; size && i < count; i++)
        layouts[i] = (struct byte_layout){ptx_int((int64_t)i * size), ptx_int(size), ptx_int(BYTES_IN_ORDER),
                                          ptx_int(0), ptx_int(0)};
    return layouts;
}

#define LAYOUT_OPERANDS(layout) \
    (layout).offset, (layout).size, (layout).offsets, (layout).lines, (layout).stride

/* ---- The rules ---- */

static bool is_copy_to_shared(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_CP && instr->count >= 3 && instr->mnemonic->spaces[0] == PTX_SHARED &&
           instr->mnemonic->spaces[1] == PTX_GLOBAL && !ptx_has(instr, "tensor");
}

static bool is_only_stored(const struct pass *pass, const struct ptx_stmt *load)
{
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++)
        VEC_EACH (read, ptx_uses_of(&pass->uses, ptx_element_at(load->operands, i)->symbol)->reads)
            if (step_of(*read) && step_of(*read) != STEP_STORE)
                return false;
    return true;
}

/* A plain copy is judged by the bytes around it, but not one from shared memory, which may hold a suspect
 * value that was computed. */
static bool is_source(struct taints *taints, const struct ptx_stmt *instr)
{
    enum ptx_space space = step_of(instr) == STEP_LOAD ? value_use_space(taints->use, instr) : PTX_REG;
    if ((space != PTX_GLOBAL && space != PTX_SHARED && space != PTX_GENERIC) || !has_known_layout(instr) ||
        taints->places[instr->position])
        return false;
    unsigned fate = step_moves_matrix(instr) ? 0 : value_use_fate(taints->use, instr);
    return !(fate & FATE_MATTERS) &&
           !(fate & FATE_STORED && space == PTX_GLOBAL && is_only_stored(taints->pass, instr));
}

static struct followed_read *add_read(struct taints *taints, struct ptx_stmt *instr)
{
    struct unwritten *unwritten = taints->context;
    struct followed_read *read = ARENA_NEW(taints->pass->arena, struct followed_read);
    read->instr = instr;
    map_put(taints->pass->arena, &unwritten->reads, &read->instr, sizeof(void *), read);
    return read;
}

static const struct taint *follow_load(struct taints *taints, struct ptx_stmt *load)
{
    if (!is_source(taints, load))
        return NULL;
    struct followed_read *read = add_read(taints, load);
    struct ptx_stmt *before = load->previous;
    read->results = taint_new_results(taints, load);
    for (struct ptx_stmt *stmt = before->next; stmt != load; stmt = stmt->next)
        VEC_PUSH(taints->pass->arena, read->clearing, stmt);
    return read->results;
}

/* It comes after the store, whose region marks the bytes as written. */
static void follow_store(struct taints *taints, struct ptx_stmt *store)
{
    struct pass *pass = taints->pass;
    struct ptx_builder *builder = taints->builder;
    if (!has_known_layout(store)) {
        taint_check_operands(taints, store, 1);
        return;
    }
    ptx_build_after(builder, store);
    struct ptx_operand any = taint_of_operands(taints, store, 1, 2);
    if (!any.symbol)
        return;
    struct detour detour = taint_begin_cold(taints, store,
                                            step_moves_matrix(store) ? taint_is_set_in_warp(builder, any)
                                                                     : taint_is_set(builder, any));
    struct ptx_operand address = access_emit_address(pass, store->operands[0], store->mnemonic->spaces[0]);
    const struct byte_layout *layouts = lay_out(pass, store, address);
    for (uint32_t i = 0; i < ptx_element_count(values_of(store)); i++) {
        struct taint taint = taint_for_helper(taints, ptx_element_at(values_of(store), i));
        if (taint.origin.symbol)
            ptx_emit_call(builder, pass_helper(pass, HELPER_STORE_UNWRITTEN),
                          PTX_OPERANDS(pass_prepare_frame(pass), address, LAYOUT_OPERANDS(layouts[i]),
                                       taint.origin, taint.bits));
    }
    taint_end_cold(taints, detour);
}

static bool follow(struct taints *taints, struct ptx_stmt *instr)
{
    if (is_copy_to_shared(instr))
        add_read(taints, instr);
    if (step_of(instr) != STEP_LOAD && step_of(instr) != STEP_STORE)
        return false;
    taint_follow_access(taints, instr, &(struct taint_access){follow_load, follow_store});
    return true;
}

static void report(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand origin,
                   bool is_direct)
{
    (void)instr, (void)is_direct;
    ptx_emit_call(taints->builder, pass_helper(taints->pass, HELPER_REPORT_UNWRITTEN),
                  PTX_OPERANDS(pass_prepare_frame(taints->pass), origin));
}

static void lose(struct taints *taints, struct ptx_operand origin)
{
    (void)origin;
    ptx_emit_call(taints->builder, pass_helper(taints->pass, HELPER_LOSE_UNWRITTEN),
                  PTX_OPERANDS(pass_prepare_frame(taints->pass)));
}

struct unwritten *unwritten_follow(struct pass *pass)
{
    static const struct taint_rules rules = {.kind = TAINT_UNWRITTEN,
                                             .has_bits = true,
                                             .crosses_lanes = true,
                                             .crosses_memory = true,
                                             .crosses_results = true,
                                             .is_source = is_source,
                                             .follow = follow,
                                             .report = report,
                                             .lose = lose};
    struct unwritten *unwritten = ARENA_NEW(pass->arena, struct unwritten);
    if (pass_checks(pass) & CHECK_INIT && taints_can_follow(pass))
        taints_follow(unwritten->taints = taints_find(value_use_find(pass), &rules, unwritten));
    return unwritten;
}

/* ---- Regions ---- */

static struct followed_read *read_of(const struct unwritten *unwritten, const struct access *access)
{
    return access->shape.flags & ACCESS_WRITES ? NULL
                                               : map_get(&unwritten->reads, &access->instr, sizeof(void *));
}

void unwritten_mark_accesses(const struct unwritten *unwritten, access_list accesses)
{
    VEC_EACH (access, accesses)
        if (read_of(unwritten, access) && access_has_marks(unwritten->taints->pass, access) &&
            !access->may_read_unwritten)
            access->shape.flags |= ACCESS_IS_FOLLOWED;
}

void unwritten_start_region(struct unwritten *unwritten, const struct region *region)
{
    VEC_EACH (span, region->spans) {
        VEC_EACH (access, span->accesses) {
            if (!(access->shape.flags & ACCESS_IS_FOLLOWED))
                continue;
            struct ptx_list *body = &unwritten->taints->builder->function->body;
            VEC_EACH (stmt, read_of(unwritten, access)->clearing) {
                ptx_list_remove(body, *stmt);
                ptx_list_insert(body, region->first, *stmt);
            }
        }
    }
}

/* Where an access is, as the helpers know it. */
struct place {
    const struct access *access;
    struct ptx_operand address; /* its span's */
    uint32_t span, site;        /* the first is a distance from the frame */
};

static void emit_loaded_taints(struct unwritten *unwritten, const struct place *place)
{
    struct pass *pass = unwritten->taints->pass;
    struct ptx_stmt *load = place->access->instr;
    const struct taint *results = read_of(unwritten, place->access)->results;
    const struct byte_layout *layouts = lay_out(pass, load, place->address);
    /* The compiler moves padding as integers. */
    bool is_lone_float = !load->operands->count && place->access->space != PTX_SHARED &&
                         ptx_type_info(load->mnemonic->types[0])->class == PTX_CLASS_FLOAT;
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++)
        if (results[i].origin.symbol)
            taint_take_from_helper(
                unwritten->taints, load, results[i],
                ptx_emit_call(&pass->builder, pass_helper(pass, HELPER_LOAD_UNWRITTEN),
                              PTX_OPERANDS(pass_prepare_frame(pass), ptx_int(place->span),
                                           ptx_int(place->site), LAYOUT_OPERANDS(layouts[i]),
                                           ptx_int(!is_lone_float))));
}

/* A copy's destination is the next access of its region. */
static void emit_copied_taints(struct pass *pass, const struct place *from)
{
    ptx_emit_call(&pass->builder, pass_helper(pass, HELPER_COPY_UNWRITTEN),
                  PTX_OPERANDS(pass_prepare_frame(pass), ptx_int(from->span), ptx_int(from->site)));
}

static void emit_taints_if_suspect(struct unwritten *unwritten, const struct place *place, uint32_t bit)
{
    struct pass *pass = unwritten->taints->pass;
    struct ptx_builder *builder = &pass->builder;
    struct ptx_symbol *after = ptx_new_label(builder);
    struct ptx_operand suspects =
        PTX_VALUE(builder, PTX_B32, "ld.local.b32",
                  ptx_mem(pass->frame, place->span + offsetof(struct device_span, suspects)));
    suspects = PTX_VALUE(builder, PTX_B32, "and.b32", suspects, ptx_int(bit));
    struct ptx_operand is_suspect = place->access->is_collective ? taint_is_set_in_warp(builder, suspects)
                                                                 : taint_is_set(builder, suspects);
    ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(after)), is_suspect.symbol, true);
    if (ptx_opcode(place->access->instr) == PTX_OP_CP)
        emit_copied_taints(pass, place);
    else
        emit_loaded_taints(unwritten, place);
    ptx_emit_label(builder, after);
}

void unwritten_emit_taints(struct unwritten *unwritten, const struct region *region, uint32_t first_site)
{
    uint32_t done = 0;
    VEC_EACH (span, region->spans) {
        VEC_EACH (access, span->accesses) {
            struct place place = {access, span->address,
                                  sizeof(struct device_frame) +
                                      (span - region->spans.items) * sizeof(struct device_span),
                                  first_site + done};
            if (access->shape.flags & ACCESS_IS_FOLLOWED)
                emit_taints_if_suspect(unwritten, &place, 1U << done);
            done++;
        }
    }
}
