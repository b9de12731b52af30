core_sources += files('allocations.c', 'range_table.c')
