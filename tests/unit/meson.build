# The suite `name` is test_name.c. A folder with its own meson.build builds its suites with `unit_suite`.
unit_suite = declare_dependency(
  link_with: static_library('suite', 'suite.c', include_directories: root, dependencies: check),
  compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: [check, core, threads])

unit_suites = [
  'address_index',
  'allocations',
  'breaks',
  'log_reader',
  'log_writer',
  'options',
  'prints',
  'range_table',
  'recording',
  'selection',
  'session',
  'suppressions',
  'text',
  'text_lines',
  'trace',
  'unwinder',
]

foreach name : unit_suites
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: unit_suite), timeout: 300)
endforeach

subdir('ptx')
subdir('image')
subdir('exec')
subdir('sim')
