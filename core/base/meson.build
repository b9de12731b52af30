core_sources += files('arena.c', 'diag.c', 'map.c', 'text.c', 'unwinder.c')
