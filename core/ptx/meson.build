core_sources += files('builder.c', 'clone.c', 'hoist.c', 'uses.c', 'votes.c',
  'dominance.c', 'flow.c', 'liveness.c', 'uniform.c', 'used_bits.c', 'values.c',
  'instr.c', 'ir.c', 'lexer.c', 'mnemonic.c', 'parse.c', 'parse_constant.c',
  'parse_declaration.c', 'parse_initialiser.c', 'parse_instruction.c', 'parse_lines.c', 'parse_print.c', 'parse_recover.c',
  'parse_scope.c', 'parse_tokens.c',
  'print.c')
core_sources += files('signature.c')
