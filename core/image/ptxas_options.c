#include "core/image/ptxas_options.h"

enum meaning { PASSED_ON, DROPPED, MAX_REGISTERS, OPTIMISATION, FMA, LOAD_CACHE, DEBUG };

/* Dropped ones choose the target or the output, which are the business of whoever compiles the PTX next. */
static const struct known_option {
    const char *short_name, *long_name;
    bool takes_value;
    enum meaning meaning;
} known_options[] = {
    {"arch", "gpu-name", true, DROPPED},
    {"m", "machine", true, DROPPED},
    {"o", "output-file", true, DROPPED},
    {"v", "verbose", false, DROPPED},
    {"maxrregcount", "maxrregcount", true, MAX_REGISTERS},
    {"O", "opt-level", true, OPTIMISATION},
    {"fmad", "fmad", true, FMA},
    {"dlcm", "def-load-cache", true, LOAD_CACHE},
    {"g", "device-debug", false, DEBUG},
};

static bool is_name(const char *name, size_t length, const char *known)
{
    return strlen(known) == length && strncmp(name, known, length) == 0;
}

/* `*value` is what is attached to the name, as in -O1 or --fmad=false; "" if nothing is. */
static const struct known_option *look_up(const char *word, const char **value)
{
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=0123456789");
    *value = name + length + (name[length] == '=');
    for (size_t i = 0; word[0] == '-' && i < COUNT_OF(known_options); i++)
        if (is_name(name, length, known_options[i].short_name) ||
            is_name(name, length, known_options[i].long_name))
            return &known_options[i];
    return NULL;
}

static void apply(struct image_options *options, enum meaning meaning, const char *value)
{
    if (meaning == MAX_REGISTERS)
        options->max_registers = (unsigned)strtoul(value, NULL, 10);
    else if (meaning == OPTIMISATION)
        options->optimisation = (int)strtol(value, NULL, 10);
    else if (meaning == FMA)
        options->no_fma = same_text(value, "false");
    else if (meaning == LOAD_CACHE)
        options->load_cache = same_text(value, "ca") ? IMAGE_CACHE_ALL_LEVELS : IMAGE_CACHE_L2_ONLY;
    else if (meaning == DEBUG)
        options->debug = true;
}

static char *append_word(const char *start, char *end, const char *word)
{
    if (end != start)
        *end++ = ' ';
    return stpcpy(end, word);
}

struct image_options ptxas_options_parse(struct arena *arena, const char *arguments)
{
    char *words = arena_string(arena, arguments, strlen(arguments)), *rest = NULL;
    char *text = arena_alloc(arena, strlen(arguments) + 1, 1), *end = text;
    struct image_options options = {.text = text, .optimisation = -1};
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        const char *value;
        const struct known_option *option = look_up(word, &value);
        const char *next = option && option->takes_value && !*value ? strtok_r(NULL, " ", &rest) : NULL;
        enum meaning meaning = option ? option->meaning : PASSED_ON;
        if (meaning == DROPPED)
            continue;
        apply(&options, meaning, next ? next : value);
        end = append_word(text, end, word);
        if (next)
            end = append_word(text, end, next);
    }
    return options;
}
