core_sources += files('access.c', 'accesses.c', 'alignment.c', 'arguments.c', 'bounds.c', 'budgets.c', 'calls.c', 'clamps.c', 'close_look.c',
  'element_flow.c', 'helper_text.c', 'print_comments.c', 'prints.c',
  'plan.c', 'skips.c', 'tool_calls.c', 'variables.c', 'float_birth.c', 'float_flow.c', 'float_format.c', 'float_library.c', 'float_matrix.c',
  'float_memory.c', 'float_overflow.c', 'float_prints.c',
  'float_escapes.c', 'float_replay.c', 'float_segments.c', 'float_private.c', 'float_rules.c', 'float_shared.c', 'float_origin.c', 'floats.c', 'fusion.c',
  'instrument.c', 'kernel.c', 'pass.c', 'probe_accesses.c', 'probe_values.c', 'probes.c',
  'regions.c', 'room.c', 'marks.c', 'indices.c', 'intervals.c', 'load_order.c', 'root_bounds.c', 'roots.c', 'strip.c', 'survey.c',
  'race_accesses.c', 'race_elements.c', 'race_needs.c', 'race_order.c', 'race_roles.c', 'races.c', 'sync.c', 'sync_joins.c', 'sync_points.c', 'sync_shuffles.c',
  'taint.c', 'taint_arithmetic.c', 'taint_lanes.c', 'taint_memory.c', 'unwritten.c', 'race_reads.c', 'value_fate.c', 'value_need.c', 'value_use.c')
