/* Puts, gets, atomics and flushes.
 *
 * In a player's memory each origin has a slice for each link, so the origin knows what every byte of it must be:
 * one-sided operations to one peer take effect in the order of the calls. Only the counter is everybody's. */
#include "player.h"

enum { COUNTER = 0, FIRST_SLICE = 64, WORDS_SIZE = 16, GAP = 33 /* odd, so that cells are not aligned */ };

static struct region regions[KINDS_OF_MEMORY];
static uint64_t put_count;

static size_t cell_offset(int class)
{
    return class == 0 ? WORDS_SIZE + GAP : cell_offset(class - 1) + class_limit[class - 1] + GAP;
}

static size_t slice_offset(int origin, int link)
{
    return FIRST_SLICE + (origin * LINKS + link) * (cell_offset(SIZE_CLASSES) / 64 + 1) * 64;
}

static uint64_t slice_address(const struct channel *channel, int kind)
{
    return ledger->players[channel->peer].bases[kind] + slice_offset(me, channel->link);
}

static uint64_t pattern_of_cell(const struct cell *cell)
{
    return (uint64_t)((char *)cell - (char *)ledger) << 32 | cell->put;
}

/* Both kinds begin as zeros, being fresh pages. */
void open_memory(void)
{
    struct player *player = &ledger->players[me];
    CHECK(slice_offset(MAX_PLAYERS, 0) <= REGION_SIZE, "cannot set up: REGION_SIZE is too small");
    for (int kind = 0; kind < KINDS_OF_MEMORY; kind++) {
        void *key;
        regions[kind] = register_region(kind == MAPPED ? player->mapped_memory : NULL, REGION_SIZE);
        expect_ok(ucp_rkey_pack(context, regions[kind].handle, &key, &player->keys[kind].length), "ucp_rkey_pack");
        memcpy(player->keys[kind].bytes, key, player->keys[kind].length);
        ucp_rkey_buffer_release(key);
        player->bases[kind] = (uintptr_t)regions[kind].base;
    }
}

void close_memory(void)
{
    step("unmapping");
    for (int kind = 0; kind < KINDS_OF_MEMORY; kind++)
        expect_ok(ucp_mem_unmap(context, regions[kind].handle), "ucp_mem_unmap");
}

/* After an operation has failed, nobody knows what the ones that follow it should find. */
static bool has_result(struct task *task)
{
    return succeeded(task) && !task->is_unchecked && !task->way->channel->has_failed;
}

/* ---- Puts and gets ---- */

static void end_put(struct task *task)
{
    succeeded(task);
}

void put_cell(struct channel *channel)
{
    int kind = roll(KINDS_OF_MEMORY), class = roll_class();
    struct task *task = new_task("put", channel->way, end_put);
    struct cell *cell = task->cell = &channel->account->memory[kind].cells[class];
    cell->put = ++put_count;
    cell->length = roll_length(class);
    if (cell->longest < cell->length)
        cell->longest = cell->length;
    struct typed *buffer = task->buffer = typed_patterned(roll(LAYOUTS), cell->length, pattern_of_cell(cell));
    task->is_bound_to_end = true;
    ucp_request_param_t param = with_datatype(send_param(&task->op), buffer);
    op_started(&task->op,
               ucp_put_nbx(task->way->ep, buffer->buffer, buffer->count,
                           slice_address(channel, kind) + cell_offset(class), task->way->keys[kind], &param));
}

/* If `put` is one, it is about to be cancelled, and any part of it may have landed. */
void forget_put(const struct task *put)
{
    if (put->end != end_put)
        return;
    put->cell->length = 0;
    for (struct task *later = put->next; later; later = later->next)
        later->is_unchecked |= later->cell == put->cell;
}

static void end_get(struct task *task)
{
    if (has_result(task)) {
        typed_verify(task->buffer, task->buffer->length, task->wanted);
        ledger->tally.gets++;
    }
}

void get_cell(struct channel *channel)
{
    int kind = roll(KINDS_OF_MEMORY), class = roll_class();
    struct cell *cell = &channel->account->memory[kind].cells[class];
    if (cell->length == 0)
        return;
    struct task *task = new_task("get", channel->way, end_get);
    size_t length = one_in(2) ? cell->length : 1 + roll(cell->length);
    struct typed *buffer = task->buffer = typed_poisoned(roll(LAYOUTS), length, roll(1000));
    task->cell = cell;
    task->wanted = pattern_of_cell(cell);
    task->is_bound_to_end = true;
    ucp_request_param_t param = with_datatype(send_param(&task->op), buffer);
    op_started(&task->op,
               ucp_get_nbx(task->way->ep, buffer->buffer, buffer->count,
                           slice_address(channel, kind) + cell_offset(class), task->way->keys[kind], &param));
}

/* ---- Atomics. A 32-bit value is the first half of a 64-bit one, as all supported hosts are little-endian. ---- */

static void end_atomic(struct task *task)
{
    if (!has_result(task) || !task->buffer)
        return;
    uint64_t old = 0;
    memcpy(&old, task->buffer->memory, task->buffer->length);
    CHECK(old == task->wanted, "an atomic fetched %#lx from player %d, not %#lx", old, task->way->channel->peer,
          task->wanted);
    ledger->tally.atomics++;
}

static uint64_t result_of(ucp_atomic_op_t opcode, uint64_t old, uint64_t operand, uint64_t replacement)
{
    switch (opcode) {
    case UCP_ATOMIC_OP_ADD: return old + operand;
    case UCP_ATOMIC_OP_AND: return old & operand;
    case UCP_ATOMIC_OP_OR: return old | operand;
    case UCP_ATOMIC_OP_XOR: return old ^ operand;
    case UCP_ATOMIC_OP_SWAP: return operand;
    default: return old == operand ? replacement : old;
    }
}

static void post_atomic(struct task *task, ucp_atomic_op_t opcode, size_t width, int kind, uint64_t address)
{
    ucp_request_param_t param = send_param(&task->op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | (task->buffer ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0);
    param.datatype = ucp_dt_make_contig(width);
    param.reply_buffer = task->buffer ? task->buffer->memory : NULL;
    task->is_bound_to_end = true;
    op_started(&task->op,
               ucp_atomic_op_nbx(task->way->ep, opcode, &task->operand, 1, address, task->way->keys[kind], &param));
}

void apply_atomic(struct channel *channel)
{
    int kind = roll(KINDS_OF_MEMORY), is_wide = roll(2);
    struct task *task = new_task("atomic", channel->way, end_atomic);
    if (one_in(3)) {
        task->operand = 1;
        channel->account->memory[kind].additions++;
        post_atomic(task, UCP_ATOMIC_OP_ADD, 8, kind, ledger->players[channel->peer].bases[kind] + COUNTER);
        return;
    }
    ucp_atomic_op_t opcode = roll(UCP_ATOMIC_OP_LAST);
    uint64_t *word = &channel->account->memory[kind].words[is_wide], all = is_wide ? UINT64_MAX : UINT32_MAX;
    uint64_t replacement = roll(all);
    size_t width = is_wide ? 8 : 4;
    task->operand = opcode == UCP_ATOMIC_OP_CSWAP && one_in(2) ? *word : roll(all);
    task->wanted = *word;
    *word = result_of(opcode, *word, task->operand, replacement) & all;
    if (opcode == UCP_ATOMIC_OP_SWAP || opcode == UCP_ATOMIC_OP_CSWAP || one_in(2)) {
        task->buffer = typed_poisoned(CONTIGUOUS, width, 0);
        memcpy(task->buffer->memory, &replacement, width);
    }
    post_atomic(task, opcode, width, kind, slice_address(channel, kind) + 8 * is_wide);
}

/* ---- Flushes ---- */

/* Looks at the peer's memory behind UCP's back, for our puts up to the `last`. */
static void check_landed(struct channel *channel, uint64_t last)
{
    if (!channel->account || channel->has_failed)
        return;
    const char *slice = ledger->players[channel->peer].mapped_memory + slice_offset(me, channel->link);
    for (int class = 0; class < SIZE_CLASSES; class++) {
        const struct cell *cell = &channel->account->memory[MAPPED].cells[class];
        if (cell->put > channel->flushed_puts && cell->put <= last) {
            step("looking for a flushed put to player %d", channel->peer);
            verify(slice + cell_offset(class), cell->length, pattern_of_cell(cell));
            ledger->tally.landed_puts++;
        }
    }
    if (channel->flushed_puts < last)
        channel->flushed_puts = last;
}

static void end_flush(struct task *task)
{
    if (succeeded(task))
        check_landed(task->way->channel, task->wanted);
}

void flush_channel(struct channel *channel)
{
    struct task *task = new_task("flush", channel->way, end_flush);
    task->wanted = put_count;
    ucp_request_param_t param = send_param(&task->op);
    op_started(&task->op, ucp_ep_flush_nbx(task->way->ep, &param));
}

/* It has waited for every whole link, even if a broken one has failed it. */
static void end_worker_flush(struct task *task)
{
    bool has_excuse = false;
    for (int peer = 0; peer < MAX_PLAYERS; peer++) {
        has_excuse |= is_broken(peer, 0);
        if (!is_broken(peer, channels[peer].link))
            check_landed(&channels[peer], task->wanted);
    }
    CHECK(task->op.status == UCS_OK || has_excuse, "a worker's flush: %s", ucs_status_string(task->op.status));
}

void flush_worker(void)
{
    /* The way only marks the task as outgoing. This one never breaks. */
    struct task *task = new_task("worker flush", channels[me].anchor, end_worker_flush);
    task->wanted = put_count;
    ucp_request_param_t param = send_param(&task->op);
    op_started(&task->op, ucp_worker_flush_nbx(worker, &param));
}

/* ---- The target's view, once every origin has flushed ---- */

static void audit_slice(int kind, int origin, int link)
{
    static const char zeros[GAP];
    const char *slice = regions[kind].base + slice_offset(origin, link);
    const __auto_type memory = &ledger->accounts[origin][me][link].memory[kind];
    bool is_whole = !is_broken(origin, link);
    step("auditing what player %d did to %s", origin, kind_of_memory(kind == ALLOCATED));
    CHECK(!is_whole || memcmp(slice, memory->words, WORDS_SIZE) == 0, "an atomic was lost or repeated");
    for (int class = 0; class < SIZE_CLASSES; class++) {
        const struct cell *cell = &memory->cells[class];
        const char *place = slice + cell_offset(class);
        if (is_whole)
            verify(place, cell->length, pattern_of_cell(cell));
        CHECK(!memcmp(place - GAP, zeros, GAP) && !memcmp(place + cell->longest, zeros, GAP), "a put wrote too much");
    }
}

void audit_memory(void)
{
    for (int kind = 0; kind < KINDS_OF_MEMORY; kind++) {
        uint64_t least = 0, most = 0, counter = *(uint64_t *)(regions[kind].base + COUNTER);
        for (int origin = 0; origin < ledger->player_count; origin++)
            for (int link = 0; link < LINKS; link++) {
                audit_slice(kind, origin, link);
                uint64_t additions = ledger->accounts[origin][me][link].memory[kind].additions;
                least += is_broken(origin, link) ? 0 : additions;
                most += additions;
            }
        CHECK(least <= counter && counter <= most, "the counter is %lu, not %lu to %lu", counter, least, most);
    }
}
