core_sources += files('accesses.c', 'bounds.c', 'float_flow.c', 'float_origin.c', 'floats.c', 'fusion.c',
  'instrument.c', 'kernel.c', 'pass.c', 'regions.c', 'root_bounds.c', 'roots.c', 'strip.c', 'survey.c')
