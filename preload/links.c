/* The linker gives machine code alone, which the program loads like any other cubin, often from a copy and
 * after the link is destroyed. So the inputs are kept, and the cubin is recognised by its content. */
#include "preload/links.h"

#include "preload/process.h"

#include <errno.h>
#include <utlist.h>

/* Of the inputs of destroyed links. A cubin is nearly always loaded soon after it is made. */
enum { KEPT_BYTES = 128 << 20 };

static struct link *links; /* the newest first */

static struct link *find_link(CUlinkState state)
{
    struct link *link;
    DL_SEARCH_SCALAR(links, link, state, state);
    return state ? link : NULL;
}

static struct digest digest_of_cubin(const void *image, size_t size)
{
    struct digest digest = {0};
    struct image_bytes bytes;
    if (image_identify(image, size) == IMAGE_CUBIN && image_measure(image, size, &bytes, NULL))
        digest_add(&digest, bytes.data, bytes.size);
    return digest;
}

static bool is_completed(const struct link *link)
{
    return !digest_equals(link->cubin, (struct digest){0});
}

const struct link *link_that_made(const void *image, size_t size)
{
    struct digest cubin = links ? digest_of_cubin(image, size) : (struct digest){0};
    const struct link *link;
    DL_FOREACH (links, link)
        if (is_completed(link) && digest_equals(link->cubin, cubin))
            break;
    return link;
}

CUresult link_created(CUresult result, const CUlinkState *state, struct jit_arguments jit)
{
    struct link *link = result == CUDA_SUCCESS ? calloc(1, sizeof *link) : NULL;
    if (!link)
        return result;
    HOLD(device_lock);
    link->state = *state;
    jit_choose(&link->choices, jit.count, jit.options, jit.values);
    DL_PREPEND(links, link);
    return result;
}

CUresult link_took(CUresult result, CUlinkState state, const void *data, size_t size, const char *path,
                   struct jit_arguments jit)
{
    HOLD(device_lock);
    struct link *link = result == CUDA_SUCCESS ? find_link(state) : NULL;
    AUTO_TEXT struct text file = {0};
    if (!link)
        return result;
    jit_choose(&link->choices, jit.count, jit.options, jit.values);
    if (!path)
        link_inputs_add(&link->inputs, data, size ? size : IMAGE_UNSIZED);
    else if (text_add_file(&file, path))
        link_inputs_add(&link->inputs, text_string(&file), file.length);
    else
        diag_fail(&link->inputs.failure, "gpudbg cannot read %s: %s", path, strerror(errno));
    return result;
}

CUresult link_completed(CUresult result, CUlinkState state, void *const *cubin, const size_t *size)
{
    HOLD(device_lock);
    struct link *link = result == CUDA_SUCCESS && cubin ? find_link(state) : NULL;
    if (link)
        link->cubin = digest_of_cubin(*cubin, size ? *size : IMAGE_UNSIZED);
    return result;
}

static void drop_unwanted_links(void)
{
    size_t newer_bytes = 0;
    struct link *link, *next;
    DL_FOREACH_SAFE (links, link, next) {
        if (link->state || (is_completed(link) && newer_bytes < KEPT_BYTES)) {
            newer_bytes += link->state ? 0 : link->inputs.bytes;
            continue;
        }
        DL_DELETE(links, link);
        link_inputs_release(&link->inputs);
        free(link);
    }
}

/* The lock keeps another thread's link, which may be given the same handle, from coming in between. */
CUresult hook_destroy_link(const struct call *call, CUlinkState state)
{
    CUresult (*real)(CUlinkState) = call->real;
    HOLD(device_lock);
    CUresult result = real(state);
    struct link *link = result == CUDA_SUCCESS ? find_link(state) : NULL;
    if (link) {
        link->state = NULL;
        drop_unwanted_links();
    }
    return result;
}
