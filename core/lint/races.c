/* Shared memory that one of the model's threads stores and another reads, with no barrier between.
 * An atomic counts as a read. */
#include "core/lint/model.h"

#include <inttypes.h>

enum { WORD = 4, MAX_ACCESS = 32, SLOTS_PER_ACCESS = 1024, MAX_SLOTS = 1 << 15, NEAR = 8 };

struct touch {
    const struct ptx_stmt *instr;
    uint32_t time;
    uint16_t thread;
    bool is_guessed;
};

/* An address whose slot is taken goes unwatched, which may hide a race but never makes one. */
struct slot {
    struct cell address;
    struct touch store, loads[2]; /* two threads' loads, so that one is not the next storer's own */
    bool has_many_storers;        /* then a reader may be reading what it stored itself */
};

struct shadow {
    struct slot *slots;
    uint32_t count;
};

static bool is_plain_access(const struct ptx_stmt *instr)
{
    enum ptx_space space = instr->mnemonic->spaces[0];
    return (space == PTX_SHARED || space == PTX_GENERIC) && ptx_opcode(instr) != PTX_OP_CP &&
           ptx_access_size(instr) && ptx_access_size(instr) <= MAX_ACCESS && ptx_address_of(instr) &&
           !ptx_has(instr, "relaxed") && !ptx_has(instr, "async") && !ptx_has(instr, "shared::cluster");
}

void races_start(struct model *model)
{
    struct shadow *shadow = model->shadow = ARENA_NEW(model->lint->arena, struct shadow);
    PTX_EACH_INSTR (instr, model->lint->function->body)
        if (is_plain_access(instr) && shadow->count < MAX_SLOTS)
            shadow->count += SLOTS_PER_ACCESS;
    shadow->slots = ARENA_ARRAY(model->lint->arena, struct slot, shadow->count);
}

static bool is_recent(const struct model *model, const struct touch *touch)
{
    return touch->instr && touch->time > model->barrier_at;
}

static bool is_unordered(const struct model *model, const struct touch *earlier, const struct touch *later)
{
    const struct model_thread *first = &model->threads[earlier->thread],
                              *second = &model->threads[later->thread];
    if (!is_recent(model, earlier) || earlier->thread == later->thread || first->has_signalled ||
        second->has_signalled)
        return false;
    return earlier->thread / WARP_SIZE != later->thread / WARP_SIZE || second->warp_synced_at < earlier->time;
}

/* The real block may be smaller than the model's, and then its rows, or two arrays in one buffer, do not
 * overlap as they do here. Neighbours are in any block. */
static bool share_any_block(const struct model *model, unsigned a, unsigned b)
{
    if (model->is_shape_declared)
        return true;
    if (model->shape[1] == 1)
        return abs((int)a - (int)b) < NEAR;
    static const uint32_t corner[] = {8, 4, 2};
    for (unsigned axis = 0; axis < COUNT_OF(corner); axis++)
        if (model_coordinate(model, a, axis) >= corner[axis] ||
            model_coordinate(model, b, axis) >= corner[axis])
            return false;
    return true;
}

/* Much code counts on a warp's lanes keeping step, which the hardware mostly obliges. */
static bool counts_on_lockstep(const struct touch *earlier, const struct touch *later)
{
    return earlier->thread / WARP_SIZE == later->thread / WARP_SIZE &&
           (ptx_opcode(later->instr) == PTX_OP_ST || ptx_has(later->instr, "volatile"));
}

static bool is_sure(const struct model *model, const struct touch *earlier, const struct touch *later)
{
    return model->lint->function->is_kernel && !earlier->is_guessed && !later->is_guessed &&
           model->guessed_barrier_at < earlier->time &&
           share_any_block(model, earlier->thread, later->thread) && !counts_on_lockstep(earlier, later);
}

static const char *place_of(const struct model *model, struct cell address)
{
    const struct ptx_symbol *variable = map_get(&model->shared_variables, &address.term, sizeof address.term);
    return variable
               ? arena_format(model->lint->arena, "'%s' at offset %" PRIu64, variable->name, address.bits)
               : "shared memory";
}

/* A store is named once, however many loads it races with. */
static void check_pair(struct model *model, struct cell address, const struct touch *store,
                       const struct touch *load)
{
    bool is_store_first = store->time < load->time;
    const struct touch *earlier = is_store_first ? store : load, *later = is_store_first ? load : store;
    struct record *record = &model->records[store->instr->position];
    if (!is_unordered(model, earlier, later))
        return;
    enum lint_severity severity = lint_error_if(is_sure(model, earlier, later));
    if (record->is_raced && (record->is_race_sure || severity == LINT_WARNING))
        return;
    record->is_race_sure = severity == LINT_ERROR;
    record->is_raced = true;
    lint_say(model->lint, later->instr, LINT_SHARED_RACE, severity,
             "%s %s %s, which %s %s on line %u, with no barrier between",
             model_thread_name(model, later->thread), is_store_first ? "reads" : "stores to",
             place_of(model, address), model_thread_name(model, earlier->thread),
             is_store_first ? "stores" : "reads", earlier->instr->line);
}

static void touch_word(struct model *model, struct cell address, const struct touch *touch)
{
    struct slot *slot =
        &model->shadow->slots[(model_hash(address.term, address.bits) >> 32) % model->shadow->count];
    bool is_store = ptx_opcode(touch->instr) == PTX_OP_ST;
    if (slot->address.term != address.term || slot->address.bits != address.bits) {
        /* What is in use stays, so that the count of its storers is right. */
        if (is_recent(model, &slot->store) || is_recent(model, &slot->loads[0]))
            return;
        *slot = (struct slot){.address = address};
    }
    if (is_store) {
        slot->has_many_storers =
            is_recent(model, &slot->store) && (slot->has_many_storers || slot->store.thread != touch->thread);
        slot->store = *touch;
        return;
    }
    if (is_recent(model, &slot->store) && !slot->has_many_storers)
        check_pair(model, address, &slot->store, touch);
    bool is_second = is_recent(model, &slot->loads[0]) && slot->loads[0].thread != touch->thread;
    slot->loads[is_second] = *touch;
}

/* This comes after all the threads have stored, when it is known whether several stored to one place. */
static void check_overwrite(struct model *model, struct cell address, const struct touch *touch)
{
    const struct slot *slot =
        &model->shadow->slots[(model_hash(address.term, address.bits) >> 32) % model->shadow->count];
    if (slot->address.term != address.term || slot->address.bits != address.bits || slot->has_many_storers)
        return;
    for (size_t i = 0; i < COUNT_OF(slot->loads); i++)
        if (is_recent(model, &slot->loads[i]))
            check_pair(model, address, touch, &slot->loads[i]);
}

/* An access outside its variable shows that the real block is smaller than the model's. */
static bool is_shared(const struct model *model, const struct ptx_stmt *instr, struct cell address)
{
    const struct ptx_symbol *symbol = map_get(&model->shared_variables, &address.term, sizeof address.term);
    if (!symbol)
        return instr->mnemonic->spaces[0] == PTX_SHARED;
    return (int64_t)address.bits >= 0 && (!symbol->variable->size || address.bits < symbol->variable->size);
}

static void each_word(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads,
                      void (*visit)(struct model *, struct cell, const struct touch *))
{
    struct cell room[MODEL_THREADS];
    struct held addresses;
    model_read(model, ptx_address_of(instr), &addresses, room);
    const struct held *guard = instr->guard && instr->guard->kind == PTX_SYM_REGISTER
                                   ? &model->registers[instr->guard->index]
                                   : NULL;
    uint32_t size = ptx_access_size(instr);
    EACH_THREAD (thread, threads) {
        struct cell address = held_by(&addresses, thread);
        struct touch touch = {instr, model->time, thread,
                              model->threads[thread].guess_ends || (guard && held_by(guard, thread).term)};
        for (uint32_t done = is_shared(model, instr, address) ? 0 : size; done < size; done += WORD)
            visit(model, (struct cell){address.term, address.bits + done}, &touch);
    }
}

void races_check(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads)
{
    if (!is_plain_access(instr))
        return;
    each_word(model, instr, threads, touch_word);
    if (ptx_opcode(instr) == PTX_OP_ST)
        each_word(model, instr, threads, check_overwrite);
}
