core_sources += files('cubin.c', 'embedded.c', 'fatbin.c', 'image.c', 'line_table.c', 'ptxas_options.c',
  'select.c')
core_libraries += [dependency('liblz4', static: true), dependency('libzstd', static: true)]
