#include "core/inspect/npy.h"

#include "core/base/text.h"
#include "core/report/quiet_write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEADER_ALIGNMENT = 64, PIECE_ELEMENTS = 1 << 20 };

struct saving {
    const struct layout *layout;
    npy_source *source;
    void *context;
    int descriptor;
    struct diag *diag;
};

static struct element_format saved_format(const struct layout *layout)
{
    return element_format(layout->type == ELEMENT_BF16 ? ELEMENT_F32 : layout->type);
}

static bool put(const struct saving *saving, const void *bytes, size_t size)
{
    int error = quiet_write(saving->descriptor, bytes, size);
    return !error || diag_fail(saving->diag, "%s", strerror(error));
}

static bool put_header(const struct saving *saving)
{
    static const char magic[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0};
    static const char codes[] = {[ELEMENT_IS_OPAQUE] = 'u',
                                 [ELEMENT_IS_FLOAT] = 'f',
                                 [ELEMENT_IS_SIGNED] = 'i',
                                 [ELEMENT_IS_UNSIGNED] = 'u'};
    const struct layout *layout = saving->layout;
    struct element_format format = saved_format(layout);
    AUTO_TEXT struct text header = {0};
    text_format(&header, "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
                format.bytes == 1 ? '|' : '<', codes[format.kind], format.bytes);
    for (uint32_t axis = 0; axis == 0 || axis < layout->rank; axis++)
        text_format(&header, "%" PRIu64 ", ", layout->rank ? layout->shape[axis] : layout->count);
    text_add(&header, ")}");
    size_t start = sizeof magic + sizeof(uint16_t);
    uint16_t length = align_up(start + header.length + 1, HEADER_ALIGNMENT) - start;
    text_format(&header, "%*s", (int)(length - header.length), "\n");
    if (header.failed)
        return diag_fail(saving->diag, "out of memory");
    return put(saving, magic, sizeof magic) && put(saving, &length, sizeof length) &&
           put(saving, header.data, header.length);
}

static void widen_bf16(char *piece, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        memmove(piece + 4 * i + 2, piece + 2 * i, 2);
        memset(piece + 4 * i, 0, 2);
    }
}

static bool put_elements(const struct saving *saving)
{
    const struct layout *layout = saving->layout;
    size_t bytes = element_format(layout->type).bytes, saved_bytes = saved_format(layout).bytes;
    AUTO_FREE char *piece = malloc(PIECE_ELEMENTS * saved_bytes);
    if (!piece)
        return diag_fail(saving->diag, "out of memory");
    for (uint64_t start = 0; start < layout->count; start += PIECE_ELEMENTS) {
        size_t count = layout->count - start < PIECE_ELEMENTS ? layout->count - start : PIECE_ELEMENTS;
        if (!saving->source(saving->context, start * bytes, piece, count * bytes, saving->diag))
            return false;
        if (layout->type == ELEMENT_BF16)
            widen_bf16(piece, count);
        if (!put(saving, piece, count * saved_bytes))
            return false;
    }
    return true;
}

bool npy_save(const char *path, const struct layout *layout, npy_source *source, void *context,
              struct diag *diag)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return diag_fail(diag, "it is not a regular file");
    AUTO_FREE char *draft = text_new("%s.%d.part", path, gettid());
    struct saving saving = {layout, source, context,
                            draft ? open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1, diag};
    if (saving.descriptor < 0)
        return diag_fail(diag, "%s", strerror(errno));
    bool is_saved = put_header(&saving) && put_elements(&saving);
    if (close(saving.descriptor) != 0 || (is_saved && rename(draft, path) != 0))
        is_saved = diag_fail(diag, "%s", strerror(errno));
    if (!is_saved)
        unlink(draft);
    return is_saved;
}
