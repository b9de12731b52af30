exports = meson.current_source_dir() / 'exports.map'

subdir('inspect')
subdir('logging')
subdir('memory')
subdir('breaks')
subdir('python')
subdir('record')
subdir('sessions')
subdir('tool')
subdir('trace')

# -Bsymbolic: the hooks that we hand out are our own, whoever else exports these names.
# nodelete: a thread and exit handlers live in this library.
preload = shared_library('gpudbg',
  inspect_sources,
  logging_sources,
  breaks_sources,
  memory_sources,
  python_sources,
  record_sources,
  sessions_sources,
  tool_api_sources,
  tool_sources,
  trace_sources,
  'abrupt_exit.c',
  'completion.c',
  'compile.c',
  'compilers.c',
  'context.c',
  'coverage.c',
  'crossings.c',
  'device_state.c',
  'dlsym.c',
  'driver.c',
  'fatal_signals.c',
  'gates.c',
  'graph.c',
  'graph_memory.c',
  'graph_replay.c',
  'handles.c',
  'hooks_context.c',
  'hooks_graph.c',
  'hooks_launch.c',
  'hooks_module.c',
  'host_addresses.c',
  'host_memory.c',
  'host_stack.c',
  'in_flight.c',
  'kernel.c',
  'launch.c',
  'launch_limits.c',
  'links.c',
  'outline.c',
  'own_threads.c',
  'prints.c',
  'process.c',
  'program.c',
  'python_stack.c',
  'races.c',
  'rescue.c',
  'routes.c',
  'stack_limit.c',
  'streams.c',
  'watch.c',
  'writers.c',
  dependencies: [core, cuda_headers, dl, threads, cc.find_library('backtrace', static: true, has_headers: 'backtrace.h')],
  link_args: ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic', '-Wl,-z,nodelete', '-static-libgcc'],
  link_depends: exports,
  install: true, install_dir: lib_folder)
