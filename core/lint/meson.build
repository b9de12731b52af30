core_sources += files('addresses.c', 'barriers.c', 'control.c', 'definitions.c', 'divergence.c', 'fold.c', 'header.c',
  'lint.c', 'memory.c', 'model_guess.c', 'model_run.c', 'model_setup.c', 'model_values.c', 'names.c', 'output.c',
  'races.c', 'types.c')
