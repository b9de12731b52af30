python_sources = files('arguments.c', 'blocks.c', 'operators.c', 'startup.c')
