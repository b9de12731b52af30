trace_sources = files('journal.c', 'timers.c', 'touches.c', 'tracing.c')
