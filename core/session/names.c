#include "core/session/names.h"

#include "core/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>

static void collect(const char *piece, size_t length, void *text)
{
    text_append(text, piece, length);
}

/* With -rdc, nvcc calls a static kernel __nv_static_LENGTH_UNIT_NAME. */
static const char *without_unit(const char *symbol)
{
    static const char prefix[] = "__nv_static_";
    if (strncmp(symbol, prefix, sizeof prefix - 1) != 0)
        return symbol;
    char *end;
    unsigned long length = strtoul(symbol + sizeof prefix - 1, &end, 10);
    bool has_name = *end == '_' && length < strlen(end + 1) && end[1 + length] == '_' && end[2 + length];
    return has_name ? end + 2 + length : symbol;
}

/* Numba tags each function with a serial number and its compiler's options, and spells Python's <locals> and
 * <lambda> in hexadecimal. */
static char *shorten_if_numbas(char *name)
{
    static const char tag[] = "[abi:", locals[] = "_3clocals_3e::", lambda[] = "_3clambda_3e";
    const char *serial = name ? strstr(name, "[abi:v") : NULL;
    if (!serial || !isdigit((unsigned char)serial[strlen("[abi:v")]) || !strstr(serial, "][abi:"))
        return name;
    char *to = name;
    for (const char *from = name; *from;) {
        if (starts_with(from, tag) && strchr(from, ']')) {
            from = strchr(from, ']') + 1;
        } else if (starts_with(from, locals)) {
            from += strlen(locals);
        } else if (starts_with(from, lambda)) {
            from += strlen(lambda);
            to = mempcpy(to, "lambda", strlen("lambda"));
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
    return name;
}

/* The callback form, because the others exit when memory runs out. */
char *demangle(const char *symbol)
{
    symbol = without_unit(symbol);
    AUTO_TEXT struct text name = {0};
    if (cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, collect, &name))
        return shorten_if_numbas(text_take(&name));
    return strdup(symbol);
}

/* Where the bracket that closes just before `end` opens; `end` itself if there is none. */
static const char *before_brackets(const char *start, const char *end, char open, char close)
{
    if (end == start || end[-1] != close)
        return end;
    size_t depth = 0;
    for (const char *at = end; at > start;) {
        at--;
        depth += (*at == close) - (*at == open);
        if (!depth)
            return at;
    }
    return end;
}

/* Just after the last `separator` that is outside all brackets; `start` if there is none. */
static const char *after_last(const char *start, const char *end, char separator)
{
    int depth = 0;
    for (const char *at = end; at > start; at--) {
        if (at[-1] == separator && !depth)
            return at;
        depth += (strchr(")>}]", at[-1]) != NULL) - (strchr("(<{[", at[-1]) != NULL);
    }
    return start;
}

struct name_parts name_parts(const char *demangled)
{
    /* Qualifiers such as "const" may follow the parameters. */
    const char *end = demangled + strlen(demangled), *closing = strrchr(demangled, ')');
    if (closing && (closing[1] == '\0' || closing[1] == ' '))
        end = before_brackets(demangled, closing + 1, '(', ')');
    const char *name_end = before_brackets(demangled, end, '<', '>');
    /* Only a template has a return type in front. */
    const char *start = name_end < end ? after_last(demangled, name_end, ' ') : demangled;
    const char *bare = after_last(start, name_end, ':');
    return (struct name_parts){{start, end - start}, {start, name_end - start}, {bare, name_end - bare}};
}

bool matches_any(const char *string, const char *const *globs)
{
    for (; string && *globs; globs++)
        if (fnmatch(*globs, string, 0) == 0)
            return true;
    return false;
}

/* A log is often read on another machine, so these go by the shape of a path. nvcc reaches its own headers
 * through "bin/..". */
static const char *const toolkit_files[] = {
    "*/bin/../*include/*",
    "*/targets/*-linux/include/*",
    "*/cuda-[1-9]*/include/*",
    "*/nvidia/cu*/include/*",
    "/usr/local/cuda*/include/*",
    "/opt/cuda*/include/*",
    "/usr/include/*",
    "*/include/c++/*",
    "*/include/cccl/*",
    "*/include/crt/*",
    /* A project's own copy of CCCL. */
    "*/cub/cub/*",
    "*/thrust/thrust/*",
    "*/libcudacxx/include/*",
    "*/include/cub/*",
    "*/include/thrust/*",
    "*.cudafe1.stub.c",
    "*/gpudbg/gpudbg.h",
    "*/nvtx3/*",
    NULL,
};

bool is_toolkit_file(const char *path)
{
    return matches_any(path, toolkit_files);
}
