/* Changes text a line or a word at a time, since most changes to its bytes get no further than the parser. */
#include "tests/fuzz/fuzz.h"

#include <ctype.h>

struct piece {
    size_t at, length;
};

static bool is_in_line(uint8_t byte)
{
    return byte != '\n';
}

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '%' || byte == '$';
}

static bool is_in_number(uint8_t byte)
{
    return isdigit(byte);
}

/* The first run of such bytes at or after a random place. */
static struct piece pick(const uint8_t *data, size_t size, bool (*belongs)(uint8_t), unsigned *seed)
{
    size_t start = fuzz_random(seed, size);
    while (start < size && !belongs(data[start]))
        start++;
    size_t end = start;
    while (start > 0 && belongs(data[start - 1]))
        start--;
    while (end < size && belongs(data[end]))
        end++;
    return (struct piece){start, end - start};
}

static size_t change_line(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    struct piece to = pick(data, size, is_in_line, seed), from = pick(data, size, is_in_line, seed);
    if (fuzz_random(seed, 2))
        return fuzz_splice(data, size, room, to.at, to.length, "", 0);
    return fuzz_splice(data, size, room, to.at, 0, data + from.at,
                       from.length + (from.at + from.length < size));
}

static size_t change_word(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    struct piece to = pick(data, size, is_in_word, seed), from = pick(data, size, is_in_word, seed);
    return fuzz_splice(data, size, room, to.at, to.length, data + from.at, from.length);
}

static size_t change_number(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    static const char *const edges[] = {"0",
                                        "1",
                                        "-1",
                                        "2",
                                        "8",
                                        "16",
                                        "32",
                                        "64",
                                        "128",
                                        "65536",
                                        "2147483647",
                                        "4294967295",
                                        "4294967296",
                                        "9223372036854775807",
                                        "-9223372036854775808",
                                        "18446744073709551615"};
    struct piece to = pick(data, size, is_in_number, seed);
    const char *edge = edges[fuzz_random(seed, COUNT_OF(edges))];
    return fuzz_splice(data, size, room, to.at, to.length, edge, strlen(edge));
}

/* Of "a, b", takes away ", b" or has it twice. */
static size_t change_list(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    size_t at = fuzz_random(seed, size);
    while (at < size && data[at] != ',')
        at++;
    size_t end = at + (at < size);
    while (end < size && !strchr(",;)}\n", data[end]))
        end++;
    if (fuzz_random(seed, 2))
        return fuzz_splice(data, size, room, at, end - at, "", 0);
    return fuzz_splice(data, size, room, at, 0, data + at, end - at);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static size_t (*const changes[])(uint8_t *, size_t, size_t, unsigned *) = {change_line, change_word,
                                                                               change_number, change_list};
    size_t choice = fuzz_random(&seed, COUNT_OF(changes) + 1);
    return choice < COUNT_OF(changes) ? changes[choice](data, size, room, &seed)
                                      : LLVMFuzzerMutate(data, size, room);
}
