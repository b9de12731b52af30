/* Copies a format and its arguments into a record for the host. print_layout.h describes the way there. */
#pragma once

#include "frame.cuh"

enum { TAG_INTEGER, TAG_REAL, TAG_STRING, HEADER_WORDS = sizeof(print_header) / 8 };

/* A record is made twice: first to measure it, with no `words`, and then to write it. Strings may change
 * meanwhile, so it never goes past what it has claimed. */
struct pen {
    volatile print_ring *ring;
    uint32_t start, words;
    uint32_t bytes; /* so far */
    uint64_t word;  /* those not yet stored */
};

PART volatile print_counters *prints_of(frame *f)
{
    return &counters_of(f)->prints;
}

PART volatile uint64_t *word_at(const pen &pen, uint32_t index)
{
    return (volatile uint64_t *)pen.ring->address + ((pen.start + index) & ((uint32_t)pen.ring->words - 1));
}

/* `value` has no bits beyond `size` bytes. */
PART void put(pen &pen, uint64_t value, uint32_t size)
{
    uint32_t index = pen.bytes / 8, used = pen.bytes % 8;
    pen.bytes += size;
    if (index >= pen.words)
        return;
    pen.word |= value << 8 * used;
    if (used + size < 8)
        return;
    *word_at(pen, index) = pen.word;
    pen.word = value >> 8 >> 8 * (7 - used);
}

/* Reads no byte that printf would not. One that is cut at `limit` ends in dots. */
PART void put_string(pen &pen, const volatile char *string, uint32_t precision, uint32_t limit)
{
    uint32_t length = 0;
#pragma unroll 1
    while (length < precision && length <= limit && string[length])
        length++;
    uint32_t kept = length > limit ? limit : length;
    length = length > limit ? limit + 3 : length;
    put(pen, length, 4);
#pragma unroll 1
    for (uint32_t i = 0; i < length && pen.words; i++)
        put(pen, i < kept ? (uint8_t)string[i] : '.', 1);
    pen.bytes += pen.words ? 0 : length;
}

/* What the next argument is, and for a string the most bytes that are printed. */
struct conversion {
    uint32_t letter, bits, precision;
};

PART bool is_among(uint32_t letter, uint64_t set, uint32_t first)
{
    return letter - first < 64 && set >> (letter - first) & 1;
}

constexpr __host__ __device__ uint64_t letters(const char *list, uint32_t first)
{
    return *list ? 1ULL << (*list - first) | letters(list + 1, first) : 0;
}

template <uint64_t SET> constexpr uint64_t folded = SET;
#define IS_ONE_OF(letter, list, first) is_among(letter, folded<letters(list, first)>, first)

/* Goes on to the next `*` or letter that takes an argument. `bits` is 0 outside a conversion. False at the
 * format's end, and at a letter that we do not know, after which the arguments' places are unsure. */
PART bool next_conversion(const volatile char *format, uint32_t &at, conversion &now)
{
#pragma unroll 1
    while (at < PRINT_LONGEST_FORMAT && (now.letter = format[at++])) {
        if (now.letter == '%') {
            now.bits = now.bits ? 0 : 32;
            now.precision = UINT32_MAX;
        } else if (!now.bits) {
            continue;
        } else if (now.letter == '.') {
            now.precision = 0;
        } else if (now.letter - '0' < 10) {
            if (now.precision <= PRINT_LONGEST_STRING)
                now.precision = now.precision * 10 + now.letter - '0';
        } else if (now.letter == 'h') {
            now.bits = now.bits == 32 ? 16 : 8;
        } else if (IS_ONE_OF(now.letter, "Ljltz", 'A')) {
            now.bits = 64;
        } else if (!IS_ONE_OF(now.letter, " #+-", ' ')) {
            return now.letter == '*' || IS_ONE_OF(now.letter, "cdiouxXpeEfFgGaAs", 'A');
        }
    }
    return false;
}

/* Each lies aligned to its own size. Gives how many there were. */
PART uint32_t put_arguments(pen &pen, const volatile char *format, uint64_t arguments)
{
    uint32_t count = 0, at = 0;
    conversion now = {};
#pragma unroll 1
    for (; arguments && count < PRINT_MOST_ARGUMENTS && next_conversion(format, at, now); count++) {
        bool is_real = IS_ONE_OF(now.letter, "eEfFgGaA", 'A'), is_string = now.letter == 's';
        uint32_t bits = is_real || is_string || now.letter == 'p' ? 64 : now.letter == 'c' ? 8 : now.bits;
        arguments += bits == 64 ? arguments & 4 : 0;
        uint64_t value = bits == 64 ? *(volatile uint64_t *)arguments : *(volatile uint32_t *)arguments;
        arguments += bits == 64 ? 8 : 4;
        value <<= 64 - bits;
        bool is_signed = now.letter == 'd' || now.letter == 'i' || now.letter == '*';
        value = is_signed ? (int64_t)value >> (64 - bits) : value >> (64 - bits);
        put(pen, is_string ? TAG_STRING : is_real ? TAG_REAL : TAG_INTEGER, 1);
        if (is_string && value) {
            put_string(pen, (const volatile char *)value, now.precision, PRINT_LONGEST_STRING);
        } else {
            const uint64_t null_text = 0x296c6c756e28, null_length = 6; /* "(null)" */
            if (is_string)
                put(pen, null_length, 4);
            put(pen, is_string ? null_text : value, is_string ? null_length : 8);
        }
        if (now.letter != '*')
            now.bits = 0;
        else if (!now.precision)
            now.precision = (int32_t)value < 0 ? UINT32_MAX : value;
    }
    return count;
}

PART uint32_t put_entry(pen &pen, const volatile char *format, uint64_t arguments, uint32_t count)
{
    pen.bytes = sizeof(print_header);
    pen.word = 0;
    if (pen.words) {
        *word_at(pen, HEADER_WORDS) = 1 | (uint64_t)threadIdx.x << 32;
        *word_at(pen, HEADER_WORDS + 1) = threadIdx.y | (uint64_t)threadIdx.z << 32;
        *word_at(pen, HEADER_WORDS + 2) = blockIdx.x | (uint64_t)blockIdx.y << 32;
        pen.word = blockIdx.z;
    }
    pen.bytes += 7 * sizeof(uint32_t);
    put_string(pen, format, UINT32_MAX, PRINT_LONGEST_FORMAT);
    put(pen, count, 4);
    count = put_arguments(pen, format, arguments);
    put(pen, 0, -pen.bytes % 8);
    return count;
}

/* Asking first keeps `claimed` free of holes, with no loop for a million threads to fight in. */
PART bool claim(frame *f, pen &pen)
{
    uint64_t words = pen.bytes / 8;
    auto *wanted = (unsigned long long *)&pen.ring->wanted;
    uint64_t end = atomicAdd(wanted, words) + words;
    auto *board = (volatile print_board *)prints_of(f)->board;
    if (end > board->consumed[pen.ring != prints_of(f)->rings] + pen.ring->words) {
        atomicAdd(wanted, -words);
        return false;
    }
    pen.start = atomicAdd((unsigned long long *)&pen.ring->claimed, words);
    pen.words = words;
    return true;
}

PART void seal(frame *f, const pen &pen, uint32_t site)
{
    *word_at(pen, offsetof(print_header, kernel) / 8) = kernel_of(f)->id | (uint64_t)site << 32;
    *word_at(pen, offsetof(print_header, launch) / 8) = launch_number(f);
    const uint32_t first = offsetof(print_header, caller_count) / 8;
    uint32_t depth = 0;
#pragma unroll 1
    for (auto *call = (const volatile device_call *)f->call; call && depth < PRINT_CALLERS;
         call = (const volatile device_call *)call->outer) {
        depth++;
        ((volatile uint32_t *)word_at(pen, first + depth / 2))[depth % 2] = call->site;
    }
    *(volatile uint32_t *)word_at(pen, first) = depth;
    __threadfence_system();
    *word_at(pen, 0) = pen.words | (uint64_t)(SEAL_READY ^ pen.start) << 32;
    __threadfence_system();
}

/* False if there is no room. */
PART bool send(frame *f, uint32_t ring, uint32_t site, const volatile char *format, uint64_t arguments)
{
    pen pen = {&prints_of(f)->rings[ring]};
    uint32_t count = 0;
#pragma unroll 1
    do
        count = put_entry(pen, format, arguments, count);
    while (!pen.words && claim(f, pen));
    if (pen.words)
        seal(f, pen, site);
    return pen.words;
}

/* The host cannot read the counter after a fault or during a hang, so the last to count tells it. */
PART void count_drop(frame *f, uint32_t reason)
{
    volatile uint64_t *counter = &prints_of(f)->dropped[reason];
    uint64_t total = atomicAdd((unsigned long long *)counter, 1) + 1;
    if (*counter == total || total % (DROP_SLOTS + 1) == 0)
        ((volatile print_board *)prints_of(f)->board)->dropped[reason][total % DROP_SLOTS] = total;
}

/* The first thread to reach __assertfail ends the kernel, so one that found no room gives the others a moment
 * to finish a record. */
PART void await_any_assert(frame *f, bool is_sent)
{
    enum { MOST_LOOKS = 1 << 16 };
    if (is_sent)
        prints_of(f)->has_sent_assert = true;
#pragma unroll 1
    for (uint32_t look = 0; look < MOST_LOOKS && !prints_of(f)->has_sent_assert; look++) {
    }
}

PART unsigned long long *assert_count(frame *f, uint32_t site, uint32_t which)
{
    return (unsigned long long *)&((device_site *)(kernel_of(f) + 1))[site].counts[which];
}

PART void record_print(frame *f, uint32_t site, uint32_t kind, const char *format, uint64_t arguments)
{
    if (!format)
        return;
    if (kind > PRINT_ASSERT) {
        atomicAdd(assert_count(f, site, ASSERT_FAILURES), 1);
        if (atomicExch(assert_count(f, site, ASSERT_IS_SENT), true))
            return;
    }
    bool is_print = kind < PRINT_ASSERT, is_allowed = !is_print || f->prints < prints_of(f)->per_thread;
    f->prints = f->prints + (is_print && is_allowed);
    bool is_sent = is_allowed && send(f, is_print ? RING_PRINTS : RING_ASSERTIONS, site, format, arguments);
    if (kind == PRINT_ASSERT)
        await_any_assert(f, is_sent);
    else if (is_print && !is_sent)
        count_drop(f, is_allowed ? DROP_NO_ROOM : DROP_PER_THREAD);
    else if (!is_sent)
        atomicExch(assert_count(f, site, ASSERT_IS_SENT), false);
    else if (!is_print && kernel_of(f)->traps >> OUTCOME_OUTSIDE & 1) /* it stops where a bad access would */
        stop_at_error(f);
}
