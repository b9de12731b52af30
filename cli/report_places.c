#include "cli/report_places.h"

#include "cli/cli.h"
#include "core/report/build_id.h"
#include "core/report/frames.h"
#include "core/report/report.h"
#include "core/session/names.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct symbol_file {
    char *build_id, *path;
    off_t size;
    UT_hash_handle hh;
};

/* What addr2line printed for one address of one build. */
struct answer {
    char *question, *lines;
    UT_hash_handle hh;
};

/* ---- Files with symbols ---- */

static void free_symbol_file(struct symbol_file *file)
{
    free(file->build_id);
    free(file->path);
    free(file);
}

/* A stripped copy has the same id, and is the smaller. */
static void add_symbol_file(struct places *places, const char *path, off_t size)
{
    struct symbol_file *file = calloc(1, sizeof *file), *known = NULL;
    if (!file)
        return;
    *file = (struct symbol_file){build_id_of_file(path), strdup(path), size, .hh = {0}};
    if (file->build_id && file->path) {
        HASH_FIND_STR(places->files, file->build_id, known);
        if (!known)
            HASH_ADD_KEYPTR(hh, places->files, file->build_id, strlen(file->build_id), file);
    }
    if (known && known->size < size) {
        char *smaller = known->path;
        known->path = file->path;
        known->size = size;
        file->path = smaller;
    }
    if (!file->hh.tbl)
        free_symbol_file(file);
}

static bool find_symbol_files(struct places *places, const char *path)
{
    AUTO_FREE char *start = realpath(path, NULL);
    FTS *tree = start ? fts_open((char *[]){start, NULL}, FTS_LOGICAL, NULL) : NULL;
    if (!tree)
        return complain("--symbols %s: %s", path, strerror(errno));
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F)
            add_symbol_file(places, entry->fts_path, entry->fts_statp->st_size);
    fts_close(tree);
    return places->files || complain("--symbols %s: no program or library with a build id is there", path);
}

/* ---- Asking addr2line ---- */

static char *run_addr2line(const char *path, uint64_t offset)
{
    static bool has_complained;
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, offset);
    char *command[] = {"addr2line", "--functions", "--inlines", "--exe", (char *)path, address, NULL};
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    pid_t child = 0;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        if (!(error = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO)))
            error = posix_spawnp(&child, command[0], &actions, NULL, command, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[1]);
    struct text lines = {0};
    char piece[4096];
    for (ssize_t length; (length = read(ends[0], piece, sizeof piece)) > 0;)
        text_append(&lines, piece, length);
    close(ends[0]);
    if (!error)
        waitpid(child, NULL, 0);
    else if (!has_complained)
        has_complained = !complain("--symbols needs addr2line, from binutils: %s", strerror(error));
    return text_take(&lines);
}

static void free_answer(struct answer *answer)
{
    free(answer->question);
    free(answer->lines);
    free(answer);
}

/* NULL if there is no such file. */
static const char *look_up(struct places *places, const struct frame *frame)
{
    const struct symbol_file *file;
    HASH_FIND_STR(places->files, frame->build_id, file);
    AUTO_FREE char *question = file ? text_new("%s %" PRIx64, frame->build_id, frame->offset) : NULL;
    if (!question)
        return NULL;
    struct answer *answer;
    HASH_FIND_STR(places->answers, question, answer);
    if (answer || !(answer = calloc(1, sizeof *answer)))
        return answer ? answer->lines : NULL;
    *answer = (struct answer){question, run_addr2line(file->path, frame->offset), .hh = {0}};
    question = NULL;
    HASH_ADD_KEYPTR(hh, places->answers, answer->question, strlen(answer->question), answer);
    if (answer->hh.tbl)
        return answer->lines;
    free_answer(answer);
    return NULL;
}

/* `place` is such as "a.cu:12 (discriminator 1)", or "??:0". */
static void describe_frame(struct frame *frame, const char *function, char *place)
{
    char *colon = strrchr(place, ':');
    if (!same_text(function, "??")) {
        free(frame->function);
        frame->function = demangle(function);
    }
    if (colon && !starts_with(place, "??") && (frame->line = strtoul(colon + 1, NULL, 10))) {
        free(frame->file);
        frame->file = strndup(place, colon - place);
    }
}

/* Puts a frame for the same address after the one at `place`. */
static bool add_inliner(struct stack *stack, uint32_t place)
{
    struct frame *frames = reallocarray(stack->frames, stack->count + 1, sizeof *frames);
    if (!frames)
        return false;
    stack->frames = frames;
    memmove(frames + place + 1, frames + place, (stack->count++ - place) * sizeof *frames);
    frames[place + 1] = (struct frame){.object = strdup(frames[place].object),
                                       .offset = frames[place].offset,
                                       .build_id = strdup(frames[place].build_id)};
    return frames[place + 1].object && frames[place + 1].build_id;
}

static void resolve_stack(struct places *places, struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        const char *answer =
            frame->object && frame->build_id && !has_source_line(frame) ? look_up(places, frame) : NULL;
        AUTO_FREE char *lines = answer ? strdup(answer) : NULL;
        for (char *rest = lines, *function, *place;
             (function = strsep(&rest, "\n")) && (place = strsep(&rest, "\n"));) {
            if (function != lines && !add_inliner(stack, i++))
                return;
            describe_frame(&stack->frames[i], function, place);
        }
    }
}

/* ---- Sources ---- */

/* The longest end of its path that names a file under the root. */
static void find_source(const char *root, struct frame *frame)
{
    if (!frame->file || is_toolkit_file(frame->file) ||
        (starts_with(frame->file, root) && frame->file[strlen(root)] == '/'))
        return;
    for (const char *end = frame->file; end; end = strchr(end, '/')) {
        end += strspn(end, "/");
        char *path = text_new("%s/%s", root, end);
        struct stat status;
        if (path && !strstr(path, "/../") && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
            free(frame->file);
            frame->file = path;
            return;
        }
        free(path);
    }
}

void places_improve(void *context, struct finding *finding)
{
    struct places *places = context;
    struct stack *stacks[FINDING_STACKS] = {&finding->stack, &finding->other_stack, &finding->host_stack,
                                            &finding->buffer.allocated_at, &finding->buffer.freed_at};
    for (size_t i = 0; i < FINDING_STACKS; i++) {
        if (places->files)
            resolve_stack(places, stacks[i]);
        for (uint32_t depth = 0; places->finds_sources && depth < stacks[i]->count; depth++)
            find_source(places->root, &stacks[i]->frames[depth]);
    }
}

bool places_prepare(struct places *places, const char *source_root, const char *symbols)
{
    places->root = realpath(source_root ? source_root : ".", NULL);
    places->finds_sources = source_root;
    if (source_root && !places->root)
        return complain("--source-root %s: %s", source_root, strerror(errno));
    return !symbols || find_symbol_files(places, symbols);
}

void places_release(struct places *places)
{
    RELEASE_TABLE(places->files, free_symbol_file);
    RELEASE_TABLE(places->answers, free_answer);
    free(places->root);
}
