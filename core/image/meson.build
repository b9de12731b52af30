core_sources += files('assemble.c', 'cubin.c', 'embedded.c', 'fatbin.c', 'host_line.c', 'image.c', 'join.c',
  'keep_ptx.c', 'line_table.c', 'ptxas_options.c', 'select.c')
core_libraries += [dependency('liblz4', static: true), dependency('libzstd', static: true)]
