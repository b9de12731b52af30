project('gpudbg', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DGPUDBG_VERSION="@0@"'.format(meson.project_version()),
  '-DHASH_NONFATAL_OOM=1', '-fvisibility=hidden', '-Wshadow', '-Wmissing-prototypes', language: 'c')

nvcc = find_program(get_option('toolkit') / 'bin/nvcc', 'nvcc')
cuda_home = import('fs').parent(import('fs').parent(nvcc.full_path()))
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_home / 'include'])

root = include_directories('.')
threads = dependency('threads')
dl = cc.find_library('dl')
math = cc.find_library('m')
cc.has_header('uthash.h', required: true)

install_headers('include/gpudbg/device.h', 'include/gpudbg/gpudbg.h', 'include/gpudbg/prints.h',
  'include/gpudbg/tool.h', 'include/gpudbg/tool_device.h', subdir: 'gpudbg')

subdir('core')
subdir('preload')
subdir('cli')
subdir('sim')
subdir('python')
subdir('tests')
