/* Has the real assembler judge a module, and count its registers. */
#include "core/image/assemble.h"
#include "sim/driver/program.h"

#include <stdio.h>

CUresult ptxas_assemble(const struct ptx_module *ptx, unsigned max_registers, struct image_code *assembled,
                        struct text *log)
{
    char arch[32], limit[32];
    snprintf(arch, sizeof arch, "-arch=sm_%u%.1s", settings.arch, &ptx->target_suffix);
    snprintf(limit, sizeof limit, "-maxrregcount=%u", max_registers);
    AUTO_TEXT struct text cubin = {0};
    struct diag diag;
    if (!ptxas_run(settings.ptxas, (const char *[]){arch, max_registers ? limit : NULL, NULL},
                   ptx->source.start, ptx->source.length, &cubin, log, &diag)) {
        complain("GPUDBG_SIM_PTXAS: %s", diag.message);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    image_code_release(assembled);
    image_select(text_string(&cubin), cubin.length, settings.arch, assembled, NULL);
    return assembled->has_cubin ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}
