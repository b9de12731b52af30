/* A relative path in an option starts from where the run started, wherever its processes go later. */
#pragma once

/* Makes such paths absolute in `environment`, which is like `environ`. It replaces entries in place, so that
 * a shell, which reads the array that main() is given, passes them on too. */
void option_paths_make_absolute(char **environment);
/* The end of `path` that names the same file from the current folder, or all of it. */
const char *path_from_here(const char *path);
