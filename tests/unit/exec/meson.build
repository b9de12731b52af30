exec_rig = static_library('rig', 'rig.c', dependencies: [unit_suite, sim_exec])
foreach name : ['builtins', 'control', 'failures', 'instructions', 'loading', 'modules', 'waiting']
  test('exec_' + name, executable('test_exec_' + name, 'test_' + name + '.c', link_with: exec_rig,
    dependencies: [unit_suite, sim_exec]), timeout: 300)
endforeach
