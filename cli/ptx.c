/* gpudbg ptx: the PTX in a file, and what gpudbg makes of it. */
#include "cli/cli.h"
#include "cli/ptx_input.h"
#include "core/base/limits.h"
#include "core/instrument/instrument.h"
#include "core/instrument/strip.h"
#include "core/lint/lint.h"
#include "core/ptx/hoist.h"
#include "core/ptx/lexer.h"
#include "core/session/option_table.h"
#include "core/session/printable.h"
#include "core/session/word_list.h"

#define USAGE "gpudbg ptx extract|instrument|strip|tokens|lint [OPTIONS] FILE"

static const struct format {
    const char *name;
    void (*add)(struct text *out, const struct lint_report *report);
} formats[] = {{"text", lint_add_text}, {"json", lint_add_json}, {"sarif", lint_add_sarif}};

struct job {
    const struct tool *tool;
    const char *path;
    uint64_t module_number; /* from 1; 0 for all */
    struct options options;
    struct input input;
    const struct input_module *module;
    struct text out;
    const struct format *format;
    struct lint_report report;
};

static size_t number_of(const struct job *job)
{
    return (size_t)(job->module - job->input.modules.items) + 1;
}

static bool complain_of(const struct job *job, const struct diag *diag)
{
    AUTO_TEXT struct text place = {0};
    text_add(&place, job->input.name);
    if (!job->input.is_text)
        text_format(&place, " (module %zu)", number_of(job));
    if (diag->line)
        text_format(&place, ":%u:%u", diag->line, diag->column);
    return complain("%s: %s", text_string(&place), diag->message);
}

/* NULL, having complained, for bad PTX. */
static struct ptx_module *parse_original(const struct job *job)
{
    const struct image_part *part = &job->module->part;
    struct diag diag = {0};
    size_t length = strip_original_length(part->ptx, part->length);
    struct ptx_module *module =
        size_within(length, MAX_PTX_MIB, "the PTX", &diag) ? ptx_parse(part->ptx, length, &diag) : NULL;
    if (!module)
        complain_of(job, &diag);
    return module;
}

/* What comes out of a binary is shown as it is, so that PTX which gpudbg cannot read can be looked at. */
static bool extract(struct job *job)
{
    struct ptx_module *module = NULL;
    if (job->input.is_text && !(module = parse_original(job)))
        return false;
    ptx_module_free(module);
    if (job->input.modules.count > 1 && !job->module_number) {
        text_format(&job->out, "%s// Module %zu of %u, ", job->out.length ? "\n" : "", number_of(job),
                    job->input.modules.count);
        text_add_printable(&job->out, job->module->origin);
        text_add(&job->out, "\n");
    }
    text_append(&job->out, job->module->part.ptx, job->module->part.length);
    return true;
}

static bool add_instrumented(struct job *job, const struct ptx_module *module,
                             const struct ptx_module *written)
{
    AUTO_FREE struct kernel_request *kernels = calloc(module->functions.count + 1, sizeof *kernels);
    AUTO_FREE struct probe_set *probes =
        probe_set_of_lists(job->options.breakpoints, job->options.watchpoints);
    if (!kernels || !probes)
        return complain("out of memory");
    struct instrument_request request = {
        .module = module,
        .written = written,
        .part = &job->module->part,
        .checks = job->options.checks,
        .float_origin = job->options.float_origin,
        .kernels = kernels,
        .keeps_original = true,
        .probes = probes->flags || probes->count ? probes : NULL,
    };
    VEC_EACH (function, module->functions)
        if ((*function)->is_kernel && (*function)->is_defined)
            kernels[request.kernel_count++].kernel = *function;
    struct plan plan;
    struct diag diag = {0};
    bool is_done = instrument_module(&request, &plan, &diag) || complain_of(job, &diag);
    if (is_done) {
        /* It may be 30 times the original, so it is not copied. */
        is_done = print_text(&(struct text){.data = plan.ptx});
        VEC_EACH (kernel, plan.kernels) {
            if (kernel->refusal)
                complain("%s is left unchecked: %s", kernel->name, kernel->refusal);
            VEC_EACH (site, kernel->sites)
                if (site->kind == SITE_PRINT && site->print == PRINT_BAD_COMMENT)
                    complain("%s: %s", kernel->name, site->instruction);
        }
    }
    plan_release(&plan);
    return is_done;
}

static bool instrument(struct job *job)
{
    struct ptx_module *module = parse_original(job), *hoisted = NULL;
    struct diag diag = {0};
    bool is_done = module;
    if (module && ptx_has_inner_globals(module))
        is_done = (hoisted = ptx_hoist_globals(module, &diag)) || complain_of(job, &diag);
    is_done = is_done && add_instrumented(job, hoisted ? hoisted : module, module);
    ptx_module_free(hoisted);
    ptx_module_free(module);
    return is_done;
}

static bool strip(struct job *job)
{
    struct ptx_module *module = parse_original(job);
    if (!module)
        return false;
    text_append(&job->out, module->source.start, module->source.length);
    ptx_module_free(module);
    return true;
}

static bool list_tokens(struct job *job)
{
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, job->module->part.ptx, job->module->part.length);
    for (struct ptx_token token; (token = ptx_lexer_next(&lexer)).kind != PTX_TOKEN_END;) {
        if (token.kind == PTX_TOKEN_ERROR) {
            struct diag diag;
            diag_fail(&diag, "%s", token.error);
            diag.line = token.line;
            diag.column = token.column;
            return complain_of(job, &diag);
        }
        if (token.kind != PTX_TOKEN_COMMENT)
            text_format(&job->out, "%u:%u\t%s\t%.*s\n", token.line, token.column,
                        ptx_token_kind_name(token.kind), (int)token.length, token.text);
    }
    return true;
}

static bool lint(struct job *job)
{
    struct diag diag = {0};
    if (!size_within(job->module->part.length, MAX_PTX_MIB, "the PTX", &diag))
        return complain_of(job, &diag);
    job->report.file = job->input.name;
    return lint_module(&job->report, &job->module->part, job->input.is_text ? 0 : number_of(job), &diag) ||
           complain_of(job, &diag);
}

static const struct tool {
    const char *name;
    bool (*run)(struct job *job);
} tools[] = {{"extract", extract},
             {"instrument", instrument},
             {"strip", strip},
             {"tokens", list_tokens},
             {"lint", lint}};

static bool take_format(struct job *job, char ***cursor)
{
    const char *value = flag_value(cursor);
    for (job->format = formats; value && job->format < formats + COUNT_OF(formats); job->format++)
        if (same_text(value, job->format->name))
            return true;
    return value && complain("--format %s: expected text, json or sarif", value);
}

static bool take_flag(struct job *job, char ***cursor)
{
    struct word flag = {**cursor, flag_length(**cursor)};
    if (job->tool->run == instrument && (word_is(flag, "--checks") || word_is(flag, "--float-origin") ||
                                         word_is(flag, "--break") || word_is(flag, "--watch")))
        return take_option(cursor, &job->options);
    if (job->tool->run == lint && word_is(flag, "--format"))
        return take_format(job, cursor);
    if (!word_is(flag, "--module"))
        return complain("unknown option %.*s of ptx %s (see gpudbg --help)", (int)flag.length, flag.start,
                        job->tool->name);
    const char *value = flag_value(cursor);
    return value && ((word_number(word_trimmed(word_of(value)), &job->module_number) && job->module_number) ||
                     complain("--module %s: expected a number from 1", value));
}

static bool read_arguments(struct job *job, char **arguments)
{
    for (size_t i = 0; *arguments && i < COUNT_OF(tools); i++)
        if (same_text(*arguments, tools[i].name))
            job->tool = &tools[i];
    if (!job->tool && *arguments)
        return complain("unknown tool '%s'; expected " USAGE, *arguments);
    for (bool flags_ended = false; job->tool && *++arguments;) {
        if (flags_ended || **arguments != '-' || same_text(*arguments, "-")) {
            if (job->path)
                return complain("ptx %s takes one file", job->tool->name);
            job->path = *arguments;
        } else if (same_text(*arguments, "--")) {
            flags_ended = true;
        } else if (!take_flag(job, &arguments)) {
            return false;
        }
    }
    return job->path || complain("expected " USAGE);
}

static bool run_tool(struct job *job)
{
    uint32_t count = job->input.modules.count;
    if (job->module_number > count)
        return complain("%s: there is no module %llu; it has %u", job->input.name,
                        (unsigned long long)job->module_number, count);
    if (count > 1 && !job->module_number && job->tool->run != extract && job->tool->run != lint)
        return complain("%s has %u modules, which `gpudbg ptx extract` shows; choose one with --module N",
                        job->input.name, count);
    VEC_EACH (module, job->input.modules) {
        job->module = module;
        if ((!job->module_number || job->module_number == number_of(job)) && !job->tool->run(job))
            return false;
    }
    if (job->tool->run == lint)
        job->format->add(&job->out, &job->report);
    return print_text(&job->out);
}

int command_ptx(char **arguments)
{
    if (asks_for_help(arguments))
        return print_help();
    struct job job = {.format = formats};
    bool is_done = load_options(&job.options) && read_arguments(&job, arguments) &&
                   input_read(&job.input, job.path) && run_tool(&job);
    text_release(&job.out);
    input_release(&job.input);
    options_release(&job.options);
    arena_release(&job.report.arena);
    if (!is_done)
        return EXIT_TROUBLE;
    return job.report.errors ? EXIT_FOUND_ERRORS : EXIT_CLEAN;
}
