core_sources += files('access_events.c', 'events.c', 'float_events.c', 'session.c',
  'block_map.c', 'call_groups.c', 'checks.c', 'finding.c', 'log_path.c', 'names.c', 'option_table.c', 'options.c',
  'default_suppressions.c', 'option_paths.c', 'run_state.c', 'share.c',
  'print_records.c', 'printable.c', 'race_events.c', 'selection.c', 'suppressions.c', 'suppressions_parse.c', 'sync_events.c', 'word_list.c')
core_libraries += cc.find_library('iberty', static: true, has_headers: 'libiberty/demangle.h')
core_sources += custom_target('default_suppressions_text.c', input: 'default.suppressions',
  output: 'default_suppressions_text.c', capture: true,
  command: [find_program(cuda_home / 'bin/bin2c', 'bin2c'), '--const', '--padd', '0', '--name', 'default_suppressions_text', '@INPUT@'])
install_data('default.suppressions', install_dir: data_folder / 'gpudbg')
