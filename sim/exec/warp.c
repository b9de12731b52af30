/* Running one warp: which of its lanes go next, and when it gives way to others. */
#include "sim/exec/machine.h"

enum {
    TURN_BACK_EDGES = 1024,
    SPIN_REPEATS = 8,    /* passes of a loop that polled the same values */
    SPINNING_TURNS = 64, /* before spinning lanes give way to the rest of their warp */
    /* How often resting lanes are woken early, to no avail, before the others get a whole turn. */
    FRUITLESS_WAKES = 64,
};

void warp_start(struct warp *warp, uint32_t lanes)
{
    const struct routine *entry = warp->worker->grid->entry;
    warp->live = warp->active = lanes;
    warp->path_count = warp->cluster_arrived = 0;
    warp->spin = (struct spin_watch){0};
    warp->lately = (struct lately){0};
    warp_use_frame(warp, frame_open(warp, entry, lanes, LOCAL_SLACK));
    warp_park(warp, lanes, entry->ops, 0, PATH_READY);
}

static void remove_path(struct warp *warp, struct path *path)
{
    *path = warp->paths[--warp->path_count];
}

uint32_t warp_ready_lanes(const struct warp *warp)
{
    uint32_t lanes = 0;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        lanes |= path->state == PATH_READY ? path->lanes : 0;
    return lanes;
}

void warp_park(struct warp *warp, uint32_t lanes, const struct op *op, uint32_t rank, enum path_state state)
{
    if (!lanes)
        return;
    struct path parked = {op, warp->frame, path_key(warp->frame, rank), lanes, state};
    warp->active &= ~lanes;
    if (state == PATH_READY && parked.key < warp->rival_key)
        warp->rival_key = parked.key;
    for (struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->op == op && path->frame == parked.frame && path->key == parked.key &&
            path->state == state) {
            path->lanes |= lanes;
            return;
        }
    }
    warp->paths[warp->path_count++] = parked;
}

void warp_wait(struct warp *warp, const struct op *op, uint32_t lanes, enum path_state state)
{
    warp_park(warp, lanes, op, op->rank, state);
    warp_park(warp, warp->active, op + 1, op[1].rank, PATH_READY);
}

void warp_release(struct warp *warp, uint32_t lanes, enum path_state state)
{
    struct frame *running = warp->frame;
    for (uint32_t i = warp->path_count; i-- > 0;) {
        struct path *path = &warp->paths[i];
        uint32_t released = path->state == state ? path->lanes & lanes : 0;
        if (!released)
            continue;
        const struct op *op = path->op;
        warp_use_frame(warp, path->frame);
        path->lanes &= ~released;
        if (!path->lanes)
            remove_path(warp, path);
        if (op->run)
            op->run(warp, op, released);
        warp_park(warp, released, op + 1, op[1].rank, PATH_READY);
    }
    warp_use_frame(warp, running);
}

void warp_retire(struct warp *warp, uint32_t lanes)
{
    warp->active &= ~lanes;
    warp->live &= ~lanes;
    for (struct frame *frame = warp->frame; frame; frame = frame->caller)
        frame_leave(warp->worker, frame, lanes);
    if (warp->path_count)
        collectives_settle(warp);
    barriers_after_exit(warp);
}

static uint64_t scramble(uint64_t value)
{
    return (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Two places of one wait must never share a habit, or the wait would go unseen. */
static struct habit *habit_at(struct spin_watch *spin, const void *place)
{
    for (uint32_t i = 0; i < spin->habits_made && i < HABITS; i++)
        if (spin->habits[i].place == place)
            return &spin->habits[i];
    struct habit *habit = &spin->habits[spin->habits_made++ % HABITS];
    *habit = (struct habit){.place = place};
    return habit;
}

static bool is_repeated(struct habit *habit, uint64_t seen)
{
    habit->repeats = seen == habit->seen ? habit->repeats + 1 : 0;
    habit->seen = seen;
    return habit->repeats && habit->repeats % SPIN_REPEATS == 0;
}

/* A lock is being waited for, whatever else the loop around it reads. */
void warp_note_failed_swap(struct warp *warp, const struct op *op, uint64_t digest)
{
    warp->spin.is_locked_out |= is_repeated(habit_at(&warp->spin, op), digest);
}

void warp_note_own_state(struct warp *warp, uint64_t digest)
{
    warp->spin.seen += scramble(digest) >> 32 << 32;
}

void warp_note_poll(struct warp *warp, uint64_t digest)
{
    warp_note_own_state(warp, digest);
    warp->spin.seen++;
    warp->spin.polled = true;
}

void warp_note_look(struct warp *warp, bool is_global, uint64_t digest)
{
    warp->worker->polled_global |= is_global;
    warp->lately.polled |= warp->active;
    warp_note_poll(warp, digest);
}

/* Waking the spinning lanes as soon as a lock is released keeps its last holder from running ahead. */
void warp_note_signal(struct warp *warp)
{
    if (warp->spin.resting && warp->spin.fruitless_wakes < FRUITLESS_WAKES) {
        warp->spin.resting = 0;
        warp->rival_key = 0;
        warp->worker->lanes_signal_lanes = true;
    }
}

static void rest(struct warp *warp)
{
    struct spin_watch *spin = &warp->spin;
    if (!spin->resting) {
        spin->fruitless_wakes = spin->last_spinner == warp->active ? spin->fruitless_wakes + 1 : 0;
        spin->last_spinner = warp->active;
    }
    spin->resting |= warp->active;
    spin->strain = 0;
}

static void report_strain(struct worker *worker, enum strain if_polling_global)
{
    enum strain strain = worker->polled_global ? if_polling_global : STRAIN_LOOPING;
    if (strain > worker->strain)
        worker->strain = strain;
}

/* Each loop has its own habit, so that a wait is seen even if each pass of it runs other loops. */
static bool repeats_its_polls(struct spin_watch *spin, const struct edge *edge)
{
    struct habit *habit = habit_at(spin, edge);
    uint64_t in_pass = spin->seen - habit->mark;
    habit->mark = spin->seen;
    return (uint32_t)in_pass && is_repeated(habit, in_pass);
}

/* Other warps go first. The warp's other lanes wait longer, since letting them run ahead parts the warp. */
static void end_turn(struct warp *warp, uint32_t strain)
{
    warp->spin.turn_over = true;
    warp->spin.strain += strain;
    if (warp->spin.strain >= STRAIN_LIMIT)
        rest(warp);
}

bool warp_should_yield(struct warp *warp, const struct edge *edge)
{
    struct spin_watch *spin = &warp->spin;
    if (spin->seen && (repeats_its_polls(spin, edge) || spin->is_locked_out)) {
        spin->is_locked_out = false;
        report_strain(warp->worker, STRAIN_SPINNING);
        /* The holder of a lock is often another lane of the same warp. */
        if (spin->tried_lock || warp->worker->lanes_signal_lanes)
            rest(warp);
        else
            end_turn(warp, STRAIN_LIMIT / SPINNING_TURNS);
        return true;
    }
    if (--spin->fuel)
        return false;
    /* A loop that never repeats itself may still be waiting for other lanes. */
    report_strain(warp->worker, STRAIN_POLLING);
    end_turn(warp, spin->polled ? STRAIN_SPINNING : STRAIN_LOOPING);
    return true;
}

/* Also sets `rival_key` from the runner-up. */
static struct path *choose_path(struct warp *warp)
{
    struct path *best = NULL;
    warp->rival_key = UINT64_MAX;
    for (struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->state != PATH_READY || !(path->lanes & ~warp->spin.resting & ~warp->held))
            continue;
        struct path *loser = path;
        if (!best || path->key < best->key) {
            loser = best;
            best = path;
        }
        if (loser && loser->key < warp->rival_key)
            warp->rival_key = loser->key;
    }
    return best;
}

static inline __attribute__((always_inline)) void run_ops(struct warp *warp, const struct op *op, bool pauses)
{
    struct worker *worker = warp->worker;
    while (op) {
        if (pauses && op->may_pause && warp->accesses_left-- == 0) {
            warp_park(warp, warp->active, op, op->rank, PATH_READY);
            warp->spin.turn_over = true;
            return;
        }
        uint32_t guard = *(const uint32_t *)(warp->banks[BANK_FRAME] + op->guard) ^ op->guard_flip;
        uint32_t mask = warp->active & guard;
        worker->instructions += op->counted;
        if (op->flow) {
            op = op->flow(warp, op, mask);
            continue;
        }
        if (mask)
            op->run(warp, op, mask);
        op++;
    }
}

bool warp_run(struct warp *warp)
{
    struct spin_watch *spin = &warp->spin;
    bool ran = false;
    spin->fuel = TURN_BACK_EDGES;
    spin->turn_over = spin->polled = spin->tried_lock = false;
    while (!spin->turn_over) {
        struct path *path = choose_path(warp);
        if (!path) {
            ran |= spin->resting != 0;
            spin->resting = 0;
            break;
        }
        const struct op *op = path->op;
        warp->active = path->lanes;
        warp_use_frame(warp, path->frame);
        remove_path(warp, path);
        if (!warp->path_count)
            spin->strain = 0;
        warp->lately.ran |= warp->active;
        if (warp->worker->grid->launch->seed)
            run_ops(warp, op, true);
        else
            run_ops(warp, op, false);
        ran = true;
    }
    return ran;
}
