#include "preload/record/settings.h"

/* Those that a kernel can notice. Each is one to three 32-bit numbers; others hold handles or addresses. */
static const struct kept_attribute {
    CUlaunchAttributeID id;
    unsigned words;
} launch_attributes[MAX_LAUNCH_ATTRIBUTES] = {
    {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1},
    {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 3},
    {CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 1},
    {CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION, 3},
};

static const CUfunction_attribute function_attributes[] = {
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
};

static const CUlimit limits[] = {CU_LIMIT_STACK_SIZE, CU_LIMIT_PRINTF_FIFO_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE};

static void add(struct recording *recording, enum setting_group group, uint64_t id, uint64_t value)
{
    VEC_PUSH(&recording->arena, recording->settings, (struct recorded_setting){group, id, {value}});
}

static void add_launch_attribute(struct recording *recording, const CUlaunchAttribute *attribute)
{
    for (size_t i = 0; i < COUNT_OF(launch_attributes); i++) {
        if (launch_attributes[i].id != attribute->id)
            continue;
        uint32_t words[3] = {0};
        memcpy(words, &attribute->value, launch_attributes[i].words * sizeof *words);
        VEC_PUSH(&recording->arena, recording->settings,
                 (struct recorded_setting){
                     SETTING_LAUNCH_ATTRIBUTE, attribute->id, {words[0], words[1], words[2]}});
    }
}

void settings_record(struct recording *recording, const struct jit_choices *choices, CUfunction function,
                     const CUlaunchConfig *config, bool is_cooperative)
{
    for (unsigned i = 0; i < choices->count; i++)
        add(recording, SETTING_JIT_OPTION, choices->options[i], (uintptr_t)choices->values[i]);
    int value;
    for (size_t i = 0; i < COUNT_OF(function_attributes); i++)
        if (driver.cuFuncGetAttribute(&value, function_attributes[i], function) == CUDA_SUCCESS)
            add(recording, SETTING_FUNCTION_ATTRIBUTE, function_attributes[i], (unsigned)value);
    size_t size;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (got_limit(driver.cuCtxGetLimit(&size, limits[i]), &size, limits[i]) == CUDA_SUCCESS)
            add(recording, SETTING_CONTEXT_LIMIT, limits[i], size);
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        add_launch_attribute(recording, &config->attrs[i]);
    if (is_cooperative)
        add(recording, SETTING_LAUNCH_ATTRIBUTE, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1);
}

unsigned settings_of_node(CUgraphNode node, CUlaunchAttribute *attributes)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(launch_attributes); i++) {
        CUlaunchAttribute *next = &attributes[count];
        *next = (CUlaunchAttribute){.id = launch_attributes[i].id};
        /* One that was never set reads as zeroes. */
        count +=
            !driver.cuGraphKernelNodeGetAttribute(node, next->id, &next->value) && next->value.clusterDim.x;
    }
    return count;
}

static const struct recorded_setting *find(const struct recording *recording, enum setting_group group,
                                           uint64_t id)
{
    VEC_EACH (setting, recording->settings)
        if (setting->group == group && setting->id == id)
            return setting;
    return NULL;
}

unsigned settings_for_launch(const struct recording *recording, CUlaunchAttribute *attributes)
{
    unsigned count = 0;
    for (const struct kept_attribute *kept = launch_attributes;
         kept < launch_attributes + MAX_LAUNCH_ATTRIBUTES; kept++) {
        const struct recorded_setting *setting = find(recording, SETTING_LAUNCH_ATTRIBUTE, kept->id);
        if (!setting)
            continue;
        const uint32_t words[] = {setting->values[0], setting->values[1], setting->values[2]};
        attributes[count] = (CUlaunchAttribute){.id = kept->id};
        memcpy(&attributes[count++].value, words, kept->words * sizeof *words);
    }
    return count;
}

struct jit_choices settings_for_load(const struct recording *recording)
{
    struct jit_choices choices = {0};
    VEC_EACH (setting, recording->settings)
        if (setting->group == SETTING_JIT_OPTION)
            jit_choose(&choices, 1, &(CUjit_option){setting->id}, &(void *){(void *)setting->values[0]});
    return choices;
}

void settings_apply_to_context(const struct recording *recording)
{
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const struct recorded_setting *setting = find(recording, SETTING_CONTEXT_LIMIT, limits[i]);
        if (setting)
            driver.cuCtxSetLimit(limits[i], setting->values[0]);
    }
}

void settings_apply_to_function(const struct recording *recording, CUfunction function)
{
    for (size_t i = 0; i < COUNT_OF(function_attributes); i++) {
        CUfunction_attribute which = function_attributes[i];
        const struct recorded_setting *setting = find(recording, SETTING_FUNCTION_ATTRIBUTE, which);
        int present;
        if (setting && !driver.cuFuncGetAttribute(&present, which, function) &&
            present != (int)setting->values[0])
            set_attribute(driver.cuFuncSetAttribute(function, which, (int)setting->values[0]), function);
    }
}
