#include "core/base/diag.h"

#include <stdarg.h>
#include <stdio.h>

bool(diag_fail)(struct diag *diag, const char *format, ...)
{
    if (!diag)
        return false;
    diag->line = diag->column = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diag->message, sizeof diag->message, format, arguments);
    va_end(arguments);
    return false;
}
