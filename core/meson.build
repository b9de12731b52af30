# Each folder adds its files and the libraries they need. Those libraries are linked statically, so that
# libgpudbg.so needs only glibc, and hidden, so that they never stand in for the program's own copies.
core_sources = []
core_libraries = [math]
foreach folder : ['base', 'ptx', 'image', 'device', 'breaks', 'instrument', 'load', 'memory', 'session', 'report', 'lint', 'record', 'inspect', 'trace', 'tool']
  subdir(folder)
endforeach

core = declare_dependency(
  link_with: static_library('core', core_sources, include_directories: root, dependencies: core_libraries),
  include_directories: root,
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: core_libraries)
