/* gpudbg replay: runs itself under the preload, as `gpudbg run` would a program, and gives that the
 * recording. */
#include "cli/cli.h"
#include "cli/environment.h"
#include "core/record/entry.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <unistd.h>

#define USAGE "gpudbg replay [--sim] [OPTIONS] RECORDING"

enum { EXIT_DIFFERS = 1 };

int command_replay(char **arguments)
{
    if (asks_for_help(arguments))
        return print_help();
    size_t count = 0, flags = 0;
    while (arguments[count])
        count++;
    enum { OWN_WORDS = 5 };
    AUTO_FREE char **words = calloc(count + OWN_WORDS, sizeof *words);
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!words || !self) {
        complain("cannot tell where gpudbg is installed");
        return EXIT_TROUBLE;
    }
    char *path = NULL;
    unsigned paths = 0;
    for (bool takes_flags = true; *arguments; arguments++) {
        if (takes_flags && same_text(*arguments, "--")) {
            takes_flags = false;
        } else if (takes_flags && **arguments == '-') {
            words[flags++] = *arguments;
            if (!same_text(*arguments, "--sim") && !strchr(*arguments, '=') && arguments[1] &&
                !starts_with(arguments[1], "--"))
                words[flags++] = *++arguments;
        } else {
            path = *arguments;
            paths++;
        }
    }
    if (paths != 1) {
        complain("replay needs one recording: " USAGE);
        return EXIT_TROUBLE;
    }
    memcpy(words + flags, (char *[]){"--", self, REPLAY_HERE, path}, (OWN_WORDS - 1) * sizeof *words);
    return command_run(words);
}

/* The preload and the simulator read these at their first call, which is yet to come. */
static bool set_defaults(const struct recorded_launch *launch)
{
    AUTO_TEXT struct text checks = {0}, capability = {0};
    unsigned usual = 0, recorded = 0;
    checks_parse(DEFAULT_CHECKS, &usual);
    checks_parse(launch->checks ? launch->checks : "", &recorded);
    checks_format(&checks, usual | recorded);
    text_format(&capability, "%" PRIu64, launch->capability);
    return (getenv("GPUDBG_CHECKS") || set_variable("GPUDBG_CHECKS", text_string(&checks))) &&
           (getenv("GPUDBG_SIM_ARCH") || set_variable("GPUDBG_SIM_ARCH", text_string(&capability)));
}

int command_replay_here(char **arguments)
{
    const char *path = *arguments ? *arguments : "";
    struct recording recording;
    struct diag diag;
    if (!recording_read(&recording, path, &diag)) {
        complain("%s: %s", path, diag.message);
        recording_release(&recording);
        return EXIT_TROUBLE;
    }
    replay_entry *replay = dlsym(RTLD_DEFAULT, REPLAY_ENTRY_NAME);
    bool is_ready = (replay || complain("the preload did not load, or is another release's")) &&
                    set_defaults(&recording.launch) &&
                    (dlopen("libcuda.so.1", RTLD_NOW) ||
                     complain("there is no CUDA driver (%s); --sim replays on the CPU", dlerror()));
    if (!is_ready || !replay) {
        recording_release(&recording);
        return EXIT_TROUBLE;
    }
    enum replay_verdict verdict = replay(&recording, &diag);
    if (verdict == REPLAY_FAILED)
        complain("cannot replay %s: %s", path, diag.message);
    return verdict == REPLAY_DONE ? EXIT_CLEAN : verdict == REPLAY_DIFFERS ? EXIT_DIFFERS : EXIT_TROUBLE;
}
