/* Switches on the glue in python/, in a process that is about to start Python. Its sitecustomize.py takes the
 * folder off PYTHONPATH again, so the program sees the variable as it was given. */
#include "core/base/text.h"

#include <dlfcn.h>

extern __attribute__((weak, visibility("default"))) int Py_IsInitialized(void);

__attribute__((constructor)) static void add_glue_to_path(void)
{
    Dl_info self;
    if (!Py_IsInitialized || Py_IsInitialized() || !dladdr(add_glue_to_path, &self))
        return;
    AUTO_FREE char *folder = realpath(self.dli_fname, NULL);
    if (!folder || strchr(folder, ':'))
        return;
    *strrchr(folder, '/') = '\0';
    const char *given = getenv("PYTHONPATH");
    bool has_given = given && *given;
    AUTO_FREE char *path =
        text_new("%s/gpudbg/python%s%s", folder, has_given ? ":" : "", has_given ? given : "");
    if (path)
        setenv("PYTHONPATH", path, true);
}
