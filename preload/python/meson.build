python_sources = files('arguments.c', 'operators.c', 'startup.c')
