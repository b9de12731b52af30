/* Operands against their instruction's types, by the PTX manual's "Type Information for Instructions and
 * Operands". */
#include "core/lint/rules.h"
#include "core/ptx/signature.h"

#include <ctype.h>

struct wanted {
    struct ptx_type_info type;
    bool may_be_wider;
};

static bool is_integer(enum ptx_class class)
{
    return class == PTX_CLASS_SIGNED || class == PTX_CLASS_UNSIGNED;
}

static bool register_fits(const struct ptx_type_info *held, struct wanted wanted)
{
    enum ptx_class class = wanted.type.class;
    bool is_untyped = held->class == PTX_CLASS_BITS || held->lanes > 1 || class == PTX_CLASS_BITS;
    if (held->class == PTX_CLASS_PREDICATE || class == PTX_CLASS_PREDICATE)
        return held->class == class;
    if (!is_untyped && is_integer(held->class) != is_integer(class))
        return false;
    if (wanted.may_be_wider && (is_untyped || is_integer(class)))
        return held->bits >= wanted.type.bits;
    return held->bits == wanted.type.bits;
}

static const char *describe(struct lint *lint, struct wanted wanted)
{
    static const char *const classes[] = {[PTX_CLASS_BITS] = "value",
                                          [PTX_CLASS_UNSIGNED] = "integer",
                                          [PTX_CLASS_SIGNED] = "integer",
                                          [PTX_CLASS_FLOAT] = "float"};
    if (wanted.type.class == PTX_CLASS_PREDICATE)
        return "a predicate";
    return arena_format(lint->arena, "%s %u-bit %s", wanted.type.bits == 8 ? "an" : "a", wanted.type.bits,
                        classes[wanted.type.class]);
}

static void check_scalar(struct lint *lint, const struct ptx_stmt *instr, const struct ptx_operand *operand,
                         struct wanted wanted)
{
    const struct ptx_symbol *reg = ptx_register_of(operand);
    bool is_float = operand->kind == PTX_OPERAND_F32 || operand->kind == PTX_OPERAND_F64;
    if (operand->kind == PTX_OPERAND_ADDRESS)
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "%s takes %s here, not an address in brackets",
                 instr->mnemonic->text, describe(lint, wanted));
    else if (reg && (reg->vector == 1 ? !operand->selector : operand->selector != NULL) &&
             !register_fits(ptx_type_info(reg->type), wanted))
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "'%s' is .%s, where %s takes %s", reg->name,
                 ptx_type_info(reg->type)->spelling, instr->mnemonic->text, describe(lint, wanted));
    else if (is_float ? is_integer(wanted.type.class)
                      : operand->kind == PTX_OPERAND_INTEGER && wanted.type.class == PTX_CLASS_FLOAT)
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "the literal is %s, where %s takes %s",
                 is_float ? "a float" : "an integer", instr->mnemonic->text, describe(lint, wanted));
}

static struct wanted wanted_for(const struct ptx_stmt *instr, int letter)
{
    const enum ptx_type *types = instr->mnemonic->types;
    enum ptx_type type = letter == 'P'   ? PTX_PRED
                         : letter == 'U' ? PTX_U32
                                         : types[strchr("SQ", letter) != NULL];
    struct wanted wanted = {*ptx_type_info(type), letter == 'R' || letter == 'Q'};
    if (letter == 'W' && ptx_has(instr, "wide"))
        wanted.type.bits *= 2;
    /* Packed and unusual formats are held in registers of plain bits. */
    if (wanted.type.lanes > 1 || (wanted.type.class == PTX_CLASS_FLOAT && type != PTX_F32 && type != PTX_F64))
        wanted.type.class = PTX_CLASS_BITS;
    return wanted;
}

static void check_vector(struct lint *lint, const struct ptx_stmt *instr, const struct ptx_operand *operand,
                         struct wanted wanted)
{
    uint8_t length = instr->mnemonic->vector;
    if (length > 1 && operand->count != length) {
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "%s takes a vector of %u, not of %u",
                 instr->mnemonic->text, length, operand->count);
        return;
    }
    /* Without .vN, the elements are packed into one value. */
    if (length == 1 && operand->count > 1)
        wanted =
            (struct wanted){.type = {.bits = wanted.type.bits / operand->count, .class = PTX_CLASS_BITS}};
    /* ptxas takes a vector's elements as plain bits unless all have one type. */
    if (wanted.type.class != PTX_CLASS_PREDICATE)
        wanted.type.class = PTX_CLASS_BITS;
    for (uint32_t i = 0; i < operand->count; i++)
        check_scalar(lint, instr, &operand->items[i], wanted);
}

static void check_address(struct lint *lint, const struct ptx_stmt *instr, const struct ptx_operand *operand)
{
    const struct ptx_symbol *reg = ptx_register_of(operand);
    const struct ptx_type_info *held = reg ? ptx_type_info(reg->type) : NULL;
    enum ptx_space space = instr->mnemonic->spaces[0];
    if (operand->kind != PTX_OPERAND_ADDRESS)
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "%s takes an address in brackets",
                 instr->mnemonic->text);
    else if (held && (held->class == PTX_CLASS_FLOAT || held->class == PTX_CLASS_PREDICATE))
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "'%s' is .%s, which cannot hold an address",
                 reg->name, held->spelling);
    else if (held && held->bits < lint->module->address_size && (space == PTX_GENERIC || space == PTX_GLOBAL))
        lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_WARNING, "'%s' is .%s, but a %s address has %u bits",
                 reg->name, held->spelling, ptx_space_name(space), lint->module->address_size);
}

static void check_operand(struct lint *lint, const struct ptx_stmt *instr, const struct ptx_operand *operand,
                          int letter)
{
    struct wanted wanted = wanted_for(instr, letter);
    if (letter == 'A') {
        check_address(lint, instr, operand);
    } else if (letter == 'X' || wanted.type.class == PTX_CLASS_OPAQUE) {
        return;
    } else if (operand->kind == PTX_OPERAND_VECTOR) {
        check_vector(lint, instr, operand, wanted);
    } else if (operand->kind == PTX_OPERAND_PAIR) {
        check_scalar(lint, instr, &operand->items[0], wanted);
        check_scalar(lint, instr, &operand->items[1], wanted_for(instr, 'P'));
    } else {
        check_scalar(lint, instr, operand, wanted);
    }
}

static void check_operands(struct lint *lint, const struct ptx_stmt *instr, const char *signature)
{
    uint32_t most = strlen(signature), least = ptx_least_operands(instr);
    if (instr->count < least || instr->count > most) {
        lint_say(lint, instr, LINT_SYNTAX, LINT_ERROR, "%s takes %s %u operands, not %u",
                 instr->mnemonic->text, instr->count < least ? "at least" : "at most",
                 instr->count < least ? least : most, instr->count);
        return;
    }
    for (uint32_t i = 0; i < instr->count; i++)
        check_operand(lint, instr, &instr->operands[i], toupper((unsigned char)signature[i]));
}

static void check_call(struct lint *lint, const struct ptx_stmt *call)
{
    const struct ptx_operand *callee = ptx_callee_of(call), *results = ptx_result_of(call);
    if (!callee || callee->symbol->kind != PTX_SYM_FUNCTION)
        return;
    const struct ptx_function *function = callee->symbol->function;
    bool has_arguments = callee + 1 < call->operands + call->count;
    uint32_t given = has_arguments ? callee[1].count : 0, taken = results ? results->count : 0;
    /* A last parameter of no size stands for any number. */
    const ptx_symbols *parameters = &function->parameters;
    const struct ptx_symbol *last = parameters->count ? parameters->items[parameters->count - 1] : NULL;
    bool is_variadic = last && last->kind == PTX_SYM_VARIABLE && !last->variable->size;
    if ((given != parameters->count && !is_variadic) || taken != function->results.count)
        lint_say(lint, call, LINT_TYPE_MISMATCH, LINT_ERROR,
                 "the call has %u arguments and %u results, but '%s' has %u and %u", given, taken,
                 callee->symbol->name, parameters->count, function->results.count);
}

void lint_types(struct lint *lint)
{
    PTX_EACH_INSTR (instr, lint->function->body) {
        const struct ptx_symbol *guard = instr->guard;
        if (guard && guard->kind == PTX_SYM_REGISTER && guard->type != PTX_PRED)
            lint_say(lint, instr, LINT_TYPE_MISMATCH, LINT_ERROR, "the guard '%s' is .%s, not a predicate",
                     guard->name, ptx_type_info(guard->type)->spelling);
        const char *signature = ptx_signature(instr);
        if (signature)
            check_operands(lint, instr, signature);
        check_call(lint, instr);
    }
}
