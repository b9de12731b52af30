#include "preload/tool/tools.h"

#include "core/session/word_list.h"
#include "core/tool/view.h"
#include "preload/process.h"

#include <dlfcn.h>
#include <errno.h>

enum { MAX_RECORD_BYTES = 4096 };

struct loaded_tool tools[MAX_TOOLS];
/* A callback's own driver call may come back here. */
pthread_mutex_t tools_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static struct kernel_view *edit_kernel(struct kernel_rewrite *kernel)
{
    struct kernel_view *view = view_kernel(kernel);
    pthread_mutex_lock(&tools_lock);
    bool is_sound = view_show_to_tools(view);
    pthread_mutex_unlock(&tools_lock);
    if (!is_sound)
        process_say(LEVEL_ERROR, "%s runs as it was: %s", view->functions->shown.demangled_name,
                    view->mistake.message);
    return view;
}

struct toolbox toolbox = {.edit_kernel = edit_kernel};

const struct toolbox *tools_loaded(void)
{
    return toolbox.count ? &toolbox : NULL;
}

static bool load_device_code(struct loaded_tool *tool, const char *library, struct diag *diag)
{
    const char *file = tool->own->device_code_file;
    if (!file)
        return !tool->own->device_code || tool_load_code(&tool->tool, tool->own->device_code, diag);
    AUTO_TEXT struct text path = {0}, ptx = {0};
    text_format(&path, "%.*s%s", *file == '/' ? 0 : (int)(basename(library) - library), library, file);
    if (!text_add_file(&ptx, text_string(&path)))
        return diag_fail(diag, "its device code, %s, cannot be read: %s", text_string(&path),
                         strerror(errno));
    return tool_load_code(&tool->tool, text_string(&ptx), diag);
}

static bool is_usable(const gpudbg_tool *own, struct diag *diag)
{
    if (!own)
        return diag_fail(diag, "it is no tool: it does not define gpudbg_tool_main");
    if (!own->api_version || own->api_version > GPUDBG_TOOL_API_VERSION)
        return diag_fail(diag, "it is built for version %u of the tool API, and this gpudbg has version %d",
                         own->api_version, GPUDBG_TOOL_API_VERSION);
    return own->record_size <= MAX_RECORD_BYTES ||
           diag_fail(diag, "its records have more than %d bytes", MAX_RECORD_BYTES);
}

/* Its version is read before its names are bound, since a later one's may be missing. */
static bool load(const char *path, struct diag *diag)
{
    if (toolbox.count == MAX_TOOLS)
        return diag_fail(diag, "there are more than %d tools", MAX_TOOLS);
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return diag_fail(diag, "%s", dlerror());
    const gpudbg_tool *own = real_dlsym(library, "gpudbg_tool_main");
    Dl_info info;
    dlerror();
    if (!is_usable(own, diag) || !dladdr(own, &info))
        return false;
    EACH_TOOL (known)
        if (known->own == own)
            return diag_fail(diag, "it is named twice");
    struct loaded_tool *tool = &tools[toolbox.count];
    *tool = (struct loaded_tool){.tool = {.name = basename(info.dli_fname),
                                          .index = toolbox.count,
                                          .has_state = own->state_size,
                                          .has_channel = own->record_size && own->record,
                                          .show_function = own->function},
                                 .own = own};
    if (!load_device_code(tool, info.dli_fname, diag))
        return false;
    toolbox.tools[toolbox.count++] = &tool->tool;
    return true;
}

void tools_start(void)
{
    struct word item;
    toolbox.count = 0;
    for (const char *list = process.options.tools; list && word_list_next(&list, &item);) {
        /* A bare name is a file here, if there is one, and else is for the loader to find. */
        AUTO_FREE char *name = strndup(item.start, item.length), *path = name ? realpath(name, NULL) : NULL;
        struct diag diag = {.message = "out of memory"};
        if (!name || !load(path ? path : name, &diag))
            process_say(LEVEL_ERROR, "the tool %.*s is not used: %s", (int)item.length, item.start,
                        diag.message);
    }
    EACH_TOOL (tool)
        if (tool->own->start)
            tool->own->start();
}

void tools_stop(void)
{
    pthread_mutex_lock(&tools_lock);
    tools_take_records();
    uint32_t count = toolbox.count;
    toolbox.count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (tools[i].own->exit)
            tools[i].own->exit();
    pthread_mutex_unlock(&tools_lock);
}

#define TELL_TOOLS(callback, what)         \
    do {                                   \
        pthread_mutex_lock(&tools_lock);   \
        EACH_TOOL (tool)                   \
            if (tool->own->callback)       \
                tool->own->callback(what); \
        pthread_mutex_unlock(&tools_lock); \
    } while (0)

void tools_note_module(const struct program *program)
{
    if (toolbox.count)
        TELL_TOOLS(module_load, (&(gpudbg_module){program->handle, program->refusal}));
}

void tools_note_call(const struct call *call, bool has_returned, CUresult result)
{
    if (toolbox.count)
        TELL_TOOLS(driver_call, (&(gpudbg_driver_call){call->route->base_name, call->route->name,
                                                       has_returned, (int)result}));
}
