#include "core/ptx/print.h"

#include "core/ptx/instr.h"

#include <inttypes.h>

static const char *const linkages[] = {"", ".visible ", ".extern ", ".weak ", ".common "};

/* For what most lines have, since printf() would take a third of a rewrite's time. */
#define ADD_ALL(out, ...) add_all(out, (const char *[]){__VA_ARGS__, NULL})

static void add_all(struct text *out, const char *const *strings)
{
    for (; *strings; strings++)
        text_add(out, *strings);
}

static void print_items(struct text *out, const char *opener, const struct ptx_operand *items, uint32_t count,
                        const char *separator, const char *closer)
{
    text_add(out, opener);
    for (uint32_t i = 0; i < count; i++) {
        text_add(out, i ? separator : "");
        ptx_print_operand(out, &items[i]);
    }
    text_add(out, closer);
}

static void print_symbol(struct text *out, const struct ptx_operand *operand)
{
    if (operand->negated)
        text_add(out, operand->symbol->type == PTX_PRED || !operand->symbol->type ? "!" : "-");
    text_add(out, operand->symbol->name);
    text_add(out, operand->selector ? operand->selector : "");
    if (operand->offset)
        text_format(out, "+%" PRId64, operand->offset);
    if (operand->count)
        print_items(out, "[", operand->items, operand->count, ", ", "]");
}

static void print_address(struct text *out, const struct ptx_operand *operand)
{
    text_add(out, "[");
    if (operand->symbol)
        text_add(out, operand->symbol->name);
    if (operand->offset && operand->symbol)
        text_add(out, "+");
    if (operand->offset || !operand->symbol)
        text_add_integer(out, operand->offset);
    print_items(out, operand->count ? ", " : "", operand->items, operand->count, ", ", "]");
    text_add(out, operand->selector ? operand->selector : "");
}

void ptx_print_operand(struct text *out, const struct ptx_operand *operand)
{
    switch ((enum ptx_operand_kind)operand->kind) {
    case PTX_OPERAND_SYMBOL:
        print_symbol(out, operand);
        break;
    case PTX_OPERAND_INTEGER:
        text_add_integer(out, operand->offset);
        break;
    case PTX_OPERAND_F32:
        text_format(out, "0f%08" PRIX64, operand->bits);
        break;
    case PTX_OPERAND_F64:
        text_format(out, "0d%016" PRIX64, operand->bits);
        break;
    case PTX_OPERAND_ADDRESS:
        print_address(out, operand);
        break;
    case PTX_OPERAND_VECTOR:
        print_items(out, "{", operand->items, operand->count, ", ", "}");
        break;
    case PTX_OPERAND_LIST:
        print_items(out, "(", operand->items, operand->count, ", ", ")");
        break;
    case PTX_OPERAND_PAIR:
        print_items(out, "", operand->items, operand->count, "|", "");
        break;
    case PTX_OPERAND_SINK:
        text_add(out, "_");
        break;
    case PTX_OPERAND_TEXT:
        text_add(out, operand->selector);
        break;
    }
}

void ptx_print_instr(struct text *out, const struct ptx_stmt *instr)
{
    if (instr->guard)
        ADD_ALL(out, instr->guard_negated ? "@!" : "@", instr->guard->name, " ");
    text_add(out, instr->mnemonic->text);
    /* An unknown instruction's operands carry their own blanks and commas. */
    bool is_text = ptx_opcode(instr) == PTX_OP_UNKNOWN;
    print_items(out, instr->count && !is_text ? " " : "", instr->operands, instr->count, is_text ? "" : ", ",
                "");
}

static void print_span(struct text *out, struct ptx_span span)
{
    if (span.start)
        text_append(out, span.start, span.length);
}

static void print_declarator(struct text *out, const struct ptx_symbol *symbol)
{
    const struct ptx_variable *variable = symbol->kind == PTX_SYM_VARIABLE ? symbol->variable : NULL;
    const struct ptx_type_info *type = ptx_type_info(symbol->type);
    if (variable && variable->source) {
        text_add(out, variable->source);
        return;
    }
    ADD_ALL(out, variable ? linkages[variable->linkage] : "", ".",
            ptx_space_name(variable ? variable->space : PTX_REG), " ");
    if (variable && (variable->is_array || variable->align > variable->size))
        text_format(out, ".align %u ", variable->align);
    if (symbol->vector > 1)
        text_format(out, ".v%u ", symbol->vector);
    ADD_ALL(out, ".", type->spelling, " ", symbol->name);
    if (variable && variable->is_array)
        text_format(out, "[%" PRIu64 "]", variable->size * 8 / type->bits / symbol->vector);
}

/* A declaration that a pass made has its symbols and no text. */
static void print_declarations(struct text *out, const struct ptx_stmt *stmt)
{
    for (uint32_t i = 0; i < stmt->count; i++) {
        text_add(out, i ? "\n\t" : "\t");
        print_declarator(out, stmt->operands[i].symbol);
        text_add(out, ";");
    }
}

void ptx_print_stmt(struct text *out, const struct ptx_stmt *stmt)
{
    switch (stmt->kind) {
    case PTX_STMT_INSTR:
        text_add(out, "\t");
        ptx_print_instr(out, stmt);
        text_add(out, ";");
        break;
    case PTX_STMT_LABEL:
    case PTX_STMT_PROTOTYPE:
    case PTX_STMT_TARGETS:
        ADD_ALL(out, stmt->symbol->name, ":");
        if (stmt->kind != PTX_STMT_LABEL)
            print_span(out, stmt->text);
        if (stmt->kind == PTX_STMT_TARGETS)
            print_items(out, " ", stmt->operands, stmt->count, ", ", ";");
        break;
    case PTX_STMT_OPEN:
    case PTX_STMT_CLOSE:
        text_add(out, stmt->kind == PTX_STMT_OPEN ? "\t{" : "\t}");
        break;
    default:
        if (stmt->text.start)
            print_span(out, stmt->text);
        else if (stmt->kind == PTX_STMT_FUNCTION)
            ptx_print_function(out, stmt->symbol->function);
        else
            print_declarations(out, stmt);
    }
    text_add(out, "\n");
}

static void print_parameters(struct text *out, ptx_symbols parameters)
{
    text_add(out, "(");
    for (uint32_t i = 0; i < parameters.count; i++) {
        text_add(out, i ? ", " : "");
        print_declarator(out, parameters.items[i]);
    }
    text_add(out, ")");
}

void ptx_print_signature(struct text *out, const struct ptx_function *function)
{
    text_format(out, "%s%s ", linkages[function->linkage], function->is_kernel ? ".entry" : ".func");
    if (function->results.count) {
        print_parameters(out, function->results);
        text_add(out, " ");
    }
    text_add(out, function->symbol->name);
    print_parameters(out, function->parameters);
    VEC_EACH (attribute, function->attributes) {
        text_format(out, "\n.%s", attribute->name);
        for (uint32_t i = 0; i < attribute->count; i++)
            text_format(out, "%s %u", i ? "," : "", attribute->values[i]);
        if (attribute->string)
            text_format(out, " %s;", attribute->string);
    }
}

void ptx_print_declaration(struct text *out, const struct ptx_function *function)
{
    ptx_print_signature(out, function);
    text_add(out, ";\n");
}

void ptx_print_function(struct text *out, const struct ptx_function *function)
{
    ptx_print_signature(out, function);
    text_add(out, "\n{\n");
    PTX_EACH_STMT (stmt, function->body)
        ptx_print_stmt(out, stmt);
    text_add(out, "}\n");
}

void ptx_print_module(struct text *out, const struct ptx_module *module)
{
    PTX_EACH_STMT (stmt, module->items)
        ptx_print_stmt(out, stmt);
}
