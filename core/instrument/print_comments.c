/* Fits the registers of a `// PRINTF` to its format. A register's type decides its width, so `%d` and `%f`
 * need no size, and the format is rewritten with 64-bit conversions. */
#include "core/instrument/prints.h"

struct fitting {
    struct pass *pass;
    struct print *print;
    const struct ptx_operand *next, *end;
};

static bool has_components(const struct ptx_symbol *symbol)
{
    static const char *const vectors[] = {"%tid",       "%ntid",       "%ctaid",         "%nctaid",
                                          "%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid"};
    for (size_t i = 0; i < COUNT_OF(vectors) && symbol->kind == PTX_SYM_SPECIAL; i++)
        if (same_text(symbol->name, vectors[i]))
            return true;
    return symbol->vector > 1;
}

static bool is_one_value(struct ptx_operand operand)
{
    const char *selector = operand.selector;
    const char *component = selector && strlen(selector) == 2 ? strchr("xyzw", selector[1]) : NULL;
    if (!has_components(operand.symbol))
        return !selector;
    return component && (operand.symbol->vector != 2 || *component == 'x' || *component == 'y');
}

static enum ptx_type special_type(const char *name)
{
    static const char *const wide[] = {"%clock64", "%globaltimer", "%gridid", "%current_graph_exec"};
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        if (same_text(name, wide[i]))
            return PTX_U64;
    return same_text(name, "%is_explicit_cluster") ? PTX_PRED : PTX_U32;
}

/* Only mov reads these. */
static struct ptx_operand plain_register(struct ptx_builder *builder, struct ptx_operand operand)
{
    if (operand.symbol->kind != PTX_SYM_SPECIAL)
        return operand;
    enum ptx_type type = special_type(operand.symbol->name);
    return PTX_VALUE(builder, type, ptx_typed(builder, "mov", type), operand);
}

/* The bits of a register that is not a float, in 64. A float's are shown as they are. */
static struct ptx_operand widen_integer(struct ptx_builder *builder, struct ptx_operand value, bool is_signed)
{
    const struct ptx_type_info *type = ptx_type_info(value.symbol->type);
    if (type->class == PTX_CLASS_PREDICATE)
        return PTX_VALUE(builder, PTX_B64, "selp.b64", ptx_int(1), ptx_int(0), value);
    if (type->class == PTX_CLASS_FLOAT || type->bits == 64) {
        enum ptx_type bits = type->bits == 16 ? PTX_B16 : type->bits == 32 ? PTX_B32 : PTX_B64;
        value = PTX_VALUE(builder, bits, ptx_typed(builder, "mov", bits), value);
    }
    char sign = is_signed && type->class != PTX_CLASS_UNSIGNED ? 's' : 'u';
    const char *convert = arena_format(builder->arena, "cvt.%c64.%c%u", sign, sign, type->bits);
    return type->bits == 64 ? value : PTX_VALUE(builder, PTX_B64, convert, value);
}

static struct ptx_operand widen_real(struct ptx_builder *builder, struct ptx_operand value)
{
    unsigned bits = ptx_type_info(value.symbol->type)->bits;
    if (bits == 64)
        return PTX_VALUE(builder, PTX_B64, "mov.b64", value);
    return PTX_VALUE(builder, PTX_B64, bits == 32 ? "cvt.f64.f32" : "cvt.f64.f16", value);
}

static bool fits(const struct ptx_type_info *type, char letter)
{
    if (strchr("eEfFgGaA", letter))
        return type->bits >= 16 && type->bits <= 64 && type->lanes == 1 &&
               (type->class == PTX_CLASS_FLOAT || type->class == PTX_CLASS_BITS);
    if (type->class == PTX_CLASS_FLOAT)
        return letter == 'x' || letter == 'X';
    return letter == 's' ? type->bits == 64 : type->bits <= 64;
}

static const char *add_value(struct fitting *fitting, char letter)
{
    struct ptx_builder *builder = &fitting->pass->builder;
    if (fitting->next == fitting->end)
        return "the format has more conversions than there are values";
    if (fitting->print->count == PRINT_MOST_ARGUMENTS)
        return arena_format(builder->arena, "there are more than %d values", PRINT_MOST_ARGUMENTS);
    uint32_t number = fitting->print->count + 1;
    if (!is_one_value(*fitting->next))
        return arena_format(builder->arena, "value %u is not a scalar, or one component of a vector", number);
    struct ptx_operand value = plain_register(builder, *fitting->next++);
    const struct ptx_type_info *type = ptx_type_info(value.symbol->type);
    if (!fits(type, letter))
        return arena_format(builder->arena, "%%%c does not fit value %u, which is .%s", letter, number,
                            type->spelling);
    value = strchr("eEfFgGaA", letter) ? widen_real(builder, value)
                                       : widen_integer(builder, value, strchr("di*", letter));
    bool is_int = letter == 'c' || letter == '*';
    if (is_int)
        value = PTX_VALUE(builder, PTX_B32, "cvt.u32.u64", value);
    fitting->print->values[fitting->print->count++] = (struct print_value){value, is_int ? 4 : 8};
    return NULL;
}

/* conversion = "%" (flag | digit | "." | "*")* size letter, from after the "%" */
static const char *add_conversion(struct fitting *fitting, const char **in, char **out)
{
    const char *problem = NULL;
    for (; **in && strchr("-+ #.*0123456789", **in) && !problem; *(*out)++ = *(*in)++)
        problem = **in == '*' ? add_value(fitting, '*') : NULL;
    *in += strspn(*in, "hlLzjt");
    char letter = **in;
    if (problem || !letter)
        return problem ? problem : "the format ends inside a conversion";
    if (!strchr("%cdiouxXpeEfFgGaAs", letter))
        return arena_format(fitting->pass->arena, "%%%c is not a conversion", letter);
    if (strchr("diouxX", letter))
        *(*out)++ = 'l';
    *(*out)++ = *(*in)++;
    return letter == '%' ? NULL : add_value(fitting, letter);
}

const char *print_read_comment(struct pass *pass, const struct ptx_stmt *comment, struct print *print)
{
    *print = (struct print){.kind = PRINT_COMMENT};
    if (!comment->count) {
        print->format = arena_format(pass->arena, "reached PTX line %u\n", comment->line);
        return NULL;
    }
    const char *in = comment->operands->selector, *problem = NULL;
    if (comment->operands->negated)
        return in;
    struct fitting fitting = {pass, print, comment->operands + 1, comment->operands + comment->count};
    char *out = arena_alloc(pass->arena, 2 * strlen(in) + 2, 1);
    print->format = out;
    while (*in && !problem)
        problem = (*out++ = *in++) == '%' ? add_conversion(&fitting, &in, &out) : NULL;
    if (out == print->format || out[-1] != '\n')
        *out = '\n';
    if (!problem && fitting.next < fitting.end)
        problem = "there are more values than the format has conversions";
    return problem;
}
