sim_fixture = declare_dependency(
  link_with: [static_library('sim_fixture', 'fixture.c', dependencies: [unit_suite, cuda_headers]), sim_driver],
  compile_args: '-DPTXAS="@0@"'.format(cuda_home / 'bin/ptxas'),
  dependencies: [unit_suite, cuda_headers, dl])

# This also keeps a real driver on the user's path from being loaded instead.
on_simulator = {'LD_LIBRARY_PATH': meson.project_build_root() / 'sim'}

foreach name : ['sim_conditionals', 'sim_graphs', 'sim_memory', 'sim_modules', 'sim_setup', 'sim_sharing',
    'sim_streams']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: sim_fixture), env: on_simulator,
    timeout: 300)
endforeach

runtime_program = custom_target(output: 'test_sim_runtime', input: ['runtime_main.cu', 'runtime_part.cu'],
  command: [nvcc, '-arch=sm_90', '-rdc=true', '--default-stream=per-thread', '-cudart=shared', '@INPUT@',
    '-o', '@OUTPUT@'])
test('sim_runtime', find_program('env'), args: runtime_program, depends: [sim_driver, sim_runtime],
  env: on_simulator + {'GPUDBG_SIM_DEVICES': '2'}, timeout: 300, suite: 'hosted')
