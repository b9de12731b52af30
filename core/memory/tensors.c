#include "core/memory/tensors.h"

#include <inttypes.h>

const struct tensor *tensors_find(struct tensors tensors, uint64_t base, uint64_t size, uint64_t address,
                                  int32_t parameter)
{
    const struct tensor *nearest = NULL;
    for (size_t i = 0; i < tensors.count; i++) {
        const struct tensor *each = &tensors.items[i];
        if (each->address - base >= size || each->rank > MAX_RANK || !each->element_size)
            continue;
        if (parameter >= 0 && each->parameter == parameter)
            return each;
        /* The distance to one that starts after the address wraps around, so it comes last. */
        if (!nearest || address - each->address < address - nearest->address)
            nearest = each;
    }
    return nearest;
}

static int64_t floor_of(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

/* The axis with the longest stride that is not yet in `taken`; or -1. One of length 1 has no real stride. */
static int next_axis(const struct tensor *tensor, unsigned taken)
{
    int found = -1;
    for (int axis = 0; axis < (int)tensor->rank; axis++)
        if (!(taken >> axis & 1) && tensor->shape[axis] > 1 && tensor->strides[axis] &&
            (found < 0 || llabs(tensor->strides[axis]) > llabs(tensor->strides[found])))
            found = axis;
    return found;
}

bool tensor_index(const struct tensor *tensor, uint64_t address, int64_t index[MAX_RANK])
{
    int64_t offset = address - tensor->address, size = tensor->element_size;
    /* An axis that runs backwards is counted from its far end. */
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        index[axis] = 0;
        offset -= tensor->strides[axis] < 0 ? tensor->strides[axis] * (tensor->shape[axis] - 1) : 0;
    }
    unsigned taken = 0;
    for (int axis; (axis = next_axis(tensor, taken)) >= 0; taken |= 1U << axis) {
        int64_t steps = floor_of(offset, llabs(tensor->strides[axis]));
        offset -= steps * llabs(tensor->strides[axis]);
        index[axis] = tensor->strides[axis] < 0 ? tensor->shape[axis] - 1 - steps : steps;
    }
    if (taken || !tensor->rank)
        return offset >= 0 && offset < size;
    index[tensor->rank - 1] = floor_of(offset, size);
    return true;
}

static void add_list(struct text *text, const int64_t *numbers, uint32_t count)
{
    text_add(text, "[");
    for (uint32_t i = 0; i < count; i++)
        text_format(text, "%s%" PRId64, i ? ", " : "", numbers[i]);
    text_add(text, "]");
}

void tensor_add_element(struct text *text, const struct tensor *tensor, uint64_t address)
{
    int length = strnlen(tensor->name, sizeof tensor->name);
    int64_t index[MAX_RANK], elements = floor_of(address - tensor->address, tensor->element_size);
    text_append(text, tensor->name, length);
    if (tensor_index(tensor, address, index))
        add_list(text, index, tensor->rank);
    else
        text_format(text, " %c %lld", elements < 0 ? '-' : '+', llabs(elements));
    text_format(text, ", where %.*s is %.*s", length, tensor->name, (int)sizeof tensor->type, tensor->type);
    add_list(text, tensor->shape, tensor->rank);
}
