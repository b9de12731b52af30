logging_sources = files('arguments.c', 'call_log.c')
