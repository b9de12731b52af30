exec_rig = static_library('rig', 'rig.c', dependencies: [unit_suite, sim_exec])
foreach name : ['builtins', 'control', 'failures', 'instructions', 'loading', 'modules', 'seeds', 'waiting']
  test('exec_' + name, executable('test_exec_' + name, 'test_' + name + '.c', link_with: exec_rig,
    dependencies: [unit_suite, sim_exec]), timeout: 300)
endforeach

conformance = meson.project_source_root() / 'tests/conformance'
test('exec_conformance', find_program('python3'),
  args: ['-B', conformance / 'conformance.py', 'run', meson.current_build_dir() / 'answers.zip'],
  env: {'LD_LIBRARY_PATH': meson.project_build_root() / 'sim'}, depends: sim_driver, timeout: 300, suite: 'hosted')
