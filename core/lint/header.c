/* The module's header, and whether it allows the instructions that follow. */
#include "core/lint/rules.h"

enum { VERSION, TARGET, ADDRESS_SIZE, DIRECTIVES };
static const char *const directives[] = {".version", ".target", ".address_size"};

/* The PTX version that introduced each target, and its `a` and `f` forms; 0 where there is no such form. */
static const struct {
    unsigned number, plain, specific, family;
} targets[] = {
    {10, 10, 0, 0},    {11, 10, 0, 0},    {12, 12, 0, 0},    {13, 12, 0, 0},    {20, 20, 0, 0},
    {21, 20, 0, 0},    {30, 30, 0, 0},    {32, 40, 0, 0},    {35, 31, 0, 0},    {37, 41, 0, 0},
    {50, 40, 0, 0},    {52, 41, 0, 0},    {53, 42, 0, 0},    {60, 50, 0, 0},    {61, 50, 0, 0},
    {62, 50, 0, 0},    {70, 60, 0, 0},    {72, 61, 0, 0},    {75, 63, 0, 0},    {80, 70, 0, 0},
    {86, 71, 0, 0},    {87, 74, 0, 0},    {88, 90, 0, 0},    {89, 78, 0, 0},    {90, 78, 80, 0},
    {100, 86, 86, 88}, {101, 86, 86, 88}, {103, 88, 88, 88}, {110, 90, 90, 90}, {120, 87, 87, 88},
    {121, 88, 88, 88},
};

/* What an opcode needs in any form, or with one modifier. */
static const struct feature {
    enum ptx_opcode opcode;
    const char *modifier;
    unsigned version, target;
    bool needs_suffix;
} features[] = {
    {PTX_OP_ACTIVEMASK, NULL, 62, 30, false},   {PTX_OP_ALLOCA, NULL, 73, 52, false},
    {PTX_OP_BMSK, NULL, 76, 70, false},         {PTX_OP_BRX, NULL, 60, 30, false},
    {PTX_OP_CP, "bulk", 80, 90, false},         {PTX_OP_CP, NULL, 70, 80, false},
    {PTX_OP_CREATEPOLICY, NULL, 74, 80, false}, {PTX_OP_DP2A, NULL, 50, 61, false},
    {PTX_OP_DP4A, NULL, 50, 61, false},         {PTX_OP_ELECT, NULL, 80, 90, false},
    {PTX_OP_GETCTARANK, NULL, 78, 90, false},   {PTX_OP_GRIDDEPCONTROL, NULL, 78, 90, false},
    {PTX_OP_BARRIER, "cluster", 78, 90, false}, {PTX_OP_LDMATRIX, NULL, 65, 75, false},
    {PTX_OP_MAPA, NULL, 78, 90, false},         {PTX_OP_MATCH, NULL, 60, 70, false},
    {PTX_OP_MBARRIER, NULL, 70, 80, false},     {PTX_OP_MMA, NULL, 64, 70, false},
    {PTX_OP_MOVMATRIX, NULL, 78, 75, false},    {PTX_OP_MULTIMEM, NULL, 81, 90, false},
    {PTX_OP_NANOSLEEP, NULL, 62, 70, false},    {PTX_OP_REDUX, NULL, 70, 80, false},
    {PTX_OP_SETMAXNREG, NULL, 80, 90, true},    {PTX_OP_SHFL, "sync", 60, 30, false},
    {PTX_OP_STMATRIX, NULL, 78, 90, false},     {PTX_OP_SZEXT, NULL, 76, 70, false},
    {PTX_OP_TANH, NULL, 70, 75, false},         {PTX_OP_TCGEN05, NULL, 86, 100, true},
    {PTX_OP_VOTE, "sync", 60, 30, false},       {PTX_OP_WGMMA, NULL, 80, 90, true},
    {PTX_OP_WMMA, NULL, 60, 70, false},
};

static void check_target(struct lint *lint, const struct ptx_stmt *at)
{
    const struct ptx_module *module = lint->module;
    const char suffix[] = {module->target_suffix, '\0'};
    unsigned needed = 0;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].number == module->target)
            needed = *suffix == 'a'   ? targets[i].specific
                     : *suffix == 'f' ? targets[i].family
                                      : targets[i].plain;
    if (!module->target)
        lint_say(lint, at, LINT_INCONSISTENT_HEADER, LINT_ERROR,
                 ".target names no architecture, such as sm_90");
    else if (!needed)
        lint_say(lint, at, LINT_INCONSISTENT_HEADER, LINT_WARNING,
                 "sm_%u%s is not a target that gpudbg knows", module->target, suffix);
    else if (module->version && module->version < needed)
        lint_say(lint, at, LINT_INCONSISTENT_HEADER, LINT_ERROR, "sm_%u%s needs .version %u.%u, not %u.%u",
                 module->target, suffix, needed / 10, needed % 10, module->version / 10,
                 module->version % 10);
}

/* A later .target may change the features that are allowed. The other two come once. */
static void check_place(struct lint *lint, const struct ptx_stmt *stmt, int which,
                        const struct ptx_stmt *const *first)
{
    const struct ptx_stmt *before = stmt->previous;
    if (first[which] && which != TARGET)
        lint_say(lint, stmt, LINT_INCONSISTENT_HEADER, LINT_ERROR, "%s was already given on line %u",
                 directives[which], first[which]->line);
    else if (!first[which] && before &&
             (before->kind != PTX_STMT_HEADER || which == VERSION ||
              (which == TARGET && first[ADDRESS_SIZE])))
        lint_say(lint, stmt, LINT_INCONSISTENT_HEADER, LINT_ERROR,
                 "%s is out of place: a module starts with .version, .target and .address_size",
                 directives[which]);
}

void lint_header(struct lint *lint)
{
    const struct ptx_stmt *first[DIRECTIVES] = {0};
    PTX_EACH_STMT (stmt, lint->module->items) {
        for (int which = 0; stmt->kind == PTX_STMT_HEADER && which < DIRECTIVES; which++) {
            if (!starts_with(stmt->text.start, directives[which]))
                continue;
            check_place(lint, stmt, which, first);
            first[which] = first[which] ? first[which] : stmt;
        }
    }
    const struct ptx_stmt top = {.line = 1, .column = 1};
    if (!first[VERSION] || !first[TARGET])
        lint_say(lint, first[VERSION] ? first[VERSION] : &top, LINT_MISSING_HEADER, LINT_ERROR,
                 "the module has no %s",
                 first[VERSION]  ? ".target"
                 : first[TARGET] ? ".version"
                                 : ".version and no .target");
    else if (!first[ADDRESS_SIZE])
        lint_say(lint, first[TARGET], LINT_MISSING_HEADER, LINT_WARNING,
                 "the module has no .address_size, for which PTX's default is 32");
    if (first[TARGET])
        check_target(lint, first[TARGET]);
    if (first[ADDRESS_SIZE] && lint->module->address_size == 32)
        lint_say(lint, first[ADDRESS_SIZE], LINT_INCONSISTENT_HEADER,
                 lint_error_if(lint->module->target >= 90),
                 "32-bit addresses are not supported from sm_90 or CUDA 12 on");
}

static void check_feature(struct lint *lint, const struct ptx_stmt *instr, const struct feature *feature)
{
    const struct ptx_module *module = lint->module;
    if (module->target &&
        (module->target < feature->target || (feature->needs_suffix && !module->target_suffix)))
        lint_say(lint, instr, LINT_INCONSISTENT_HEADER, LINT_ERROR,
                 "%s needs a .target such as sm_%u%s, not sm_%u", instr->mnemonic->text, feature->target,
                 feature->needs_suffix ? "a" : "", module->target);
    else if (module->version && module->version < feature->version)
        lint_say(lint, instr, LINT_INCONSISTENT_HEADER, LINT_ERROR, "%s needs .version %u.%u, not %u.%u",
                 instr->mnemonic->text, feature->version / 10, feature->version % 10, module->version / 10,
                 module->version % 10);
}

void lint_features(struct lint *lint)
{
    PTX_EACH_INSTR (instr, lint->function->body) {
        enum ptx_opcode opcode = ptx_opcode(instr);
        for (const struct feature *feature = features; feature < features + COUNT_OF(features); feature++)
            if (feature->opcode == opcode && (!feature->modifier || ptx_has(instr, feature->modifier)))
                check_feature(lint, instr, feature);
        bool lacks_sync = (opcode == PTX_OP_SHFL || opcode == PTX_OP_VOTE) && !ptx_has(instr, "sync");
        if (lacks_sync && lint->module->target >= 70 && lint->module->version >= 64)
            lint_say(lint, instr, LINT_INCONSISTENT_HEADER, LINT_ERROR,
                     "%s needs .sync from sm_70 and .version 6.4 on", instr->mnemonic->text);
    }
}
