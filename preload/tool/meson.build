tool_sources = files('launches.c', 'memory.c', 'tools.c')
