/* Names that nothing declares. The parser notes those that are declared twice. */
#include "core/lint/rules.h"

struct naming {
    struct lint *lint;
    const struct ptx_stmt *stmt;
    struct map said; /* a name is reported where it is first used */
};

static const struct ptx_operand *jump_target(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    return stmt->count && (opcode == PTX_OP_BRA || opcode == PTX_OP_BRX) ? &stmt->operands[stmt->count - 1]
                                                                         : NULL;
}

static bool check_label(struct lint *lint, const struct ptx_stmt *stmt, const struct ptx_operand *target)
{
    const struct ptx_symbol *symbol = target->symbol;
    enum ptx_stmt_kind wanted = ptx_opcode(stmt) == PTX_OP_BRX ? PTX_STMT_TARGETS : PTX_STMT_LABEL;
    if (symbol && symbol->kind == PTX_SYM_LABEL && symbol->label->kind == wanted)
        return true;
    if (symbol && symbol->kind == PTX_SYM_UNDECLARED)
        lint_say(lint, stmt, LINT_UNDEFINED_LABEL, LINT_ERROR, "label '%s' is not defined", symbol->name);
    else
        lint_say(lint, stmt, LINT_UNDEFINED_LABEL, LINT_ERROR, "the target is not a label of %s",
                 wanted == PTX_STMT_LABEL ? "code" : "a .branchtargets list");
    return false;
}

static bool is_branch_table(const struct ptx_stmt *stmt)
{
    return stmt->kind == PTX_STMT_TARGETS && starts_with(stmt->text.start, ".branchtargets");
}

static void check_declared(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct naming *naming = context;
    const struct ptx_stmt *stmt = naming->stmt;
    const struct ptx_operand *target = jump_target(stmt);
    const char *name = (*symbol)->name;
    if ((*symbol)->kind != PTX_SYM_UNDECLARED || (target && symbol == &target->symbol) ||
        map_get(&naming->said, name, strlen(name)))
        return;
    map_put(naming->lint->arena, &naming->said, name, strlen(name), *symbol);
    bool is_register =
        *name == '%' || symbol == &stmt->guard || (use & PTX_WRITTEN && ptx_opcode(stmt) != PTX_OP_CALL);
    lint_say(naming->lint, stmt, is_register ? LINT_UNDECLARED_REGISTER : LINT_UNDECLARED_NAME, LINT_ERROR,
             "%s'%s' is not declared", is_register ? "register " : "", name);
}

static bool has_its_labels_once(const struct lint *lint, struct map *labels, const struct ptx_stmt *stmt)
{
    const char *name = stmt->symbol->name;
    if (stmt->symbol->is_nested)
        return true;
    bool is_first = !map_get(labels, name, strlen(name));
    map_put(lint->arena, labels, name, strlen(name), stmt->symbol);
    return is_first;
}

bool lint_names(struct lint *lint)
{
    struct naming naming = {.lint = lint};
    struct map labels = {0};
    bool is_flow_known = true;
    PTX_EACH_STMT (stmt, lint->function->body) {
        naming.stmt = stmt;
        if (stmt->kind == PTX_STMT_LABEL)
            is_flow_known &= has_its_labels_once(lint, &labels, stmt);
        if (jump_target(stmt))
            is_flow_known &= check_label(lint, stmt, jump_target(stmt));
        for (uint32_t i = 0; is_branch_table(stmt) && i < stmt->count; i++)
            is_flow_known &= check_label(lint, stmt, &stmt->operands[i]);
        if (ptx_opcode(stmt) == PTX_OP_UNKNOWN)
            lint_say(lint, stmt, LINT_UNKNOWN_INSTRUCTION, LINT_WARNING,
                     "%s is not an instruction that gpudbg knows", stmt->mnemonic->text);
        else if (!is_branch_table(stmt))
            ptx_visit_symbols(stmt, check_declared, &naming);
    }
    return is_flow_known;
}
