core_sources += files('builder.c', 'clone.c', 'uses.c', 'votes.c',
  'dominance.c', 'flow.c', 'uniform.c', 'values.c',
  'instr.c', 'ir.c', 'lexer.c', 'mnemonic.c', 'parse.c', 'parse_constant.c',
  'parse_declaration.c', 'parse_initialiser.c', 'parse_instruction.c', 'parse_print.c', 'parse_recover.c',
  'parse_scope.c', 'parse_tokens.c',
  'print.c')
core_sources += files('../lint/addresses.c', '../lint/barriers.c', '../lint/control.c', '../lint/definitions.c', '../lint/divergence.c', '../lint/fold.c', '../lint/header.c',
  '../lint/lint.c', '../lint/memory.c', '../lint/model_guess.c', '../lint/model_run.c', '../lint/model_setup.c', '../lint/model_values.c', '../lint/names.c', '../lint/output.c',
  '../lint/races.c', '../lint/types.c')
