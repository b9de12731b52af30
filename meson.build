project('gpudbg', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DGPUDBG_VERSION="@0@"'.format(meson.project_version()),
  '-DHASH_NONFATAL_OOM=1', '-fvisibility=hidden', '-Wshadow', '-Wmissing-prototypes', language: 'c')

toolkit = get_option('toolkit')
lib_folder = get_option('libdir')
include_folder = get_option('includedir')
data_folder = get_option('datadir')
man_folder = get_option('mandir')
if get_option('wheel')
  # A wheel's data goes to the environment's prefix, so the usual tree ends up there.
  lib_folder = get_option('datadir') / 'lib'
  include_folder = get_option('datadir') / 'include'
  data_folder = get_option('datadir') / 'share'
  man_folder = data_folder / 'man'
  python = import('python').find_installation()
  if toolkit == ''
    toolkit = run_command(python, '-c',
      'from importlib import metadata; print(metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13"))',
      check: false).stdout().strip()
  endif
endif

missing = find_program('pkg-config', required: false).found() ? [] : ['pkg-config']
foreach header, package : {'libiberty/demangle.h': 'libiberty-dev', 'jansson.h': 'libjansson-dev',
    'lz4.h': 'liblz4-dev', 'xxhash.h': 'libxxhash-dev', 'zstd.h': 'libzstd-dev', 'uthash.h': 'uthash-dev'}
  missing += cc.has_header(header) ? [] : [package]
endforeach
if missing.length() > 0
  error('Some packages are missing. On Debian and Ubuntu, run: sudo apt-get install ' + ' '.join(missing))
endif

nvcc = find_program(toolkit / 'bin/nvcc', 'nvcc')
cuda_home = import('fs').parent(import('fs').parent(nvcc.full_path()))
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_home / 'include'])

root = include_directories('.')
threads = dependency('threads')
dl = cc.find_library('dl')
math = cc.find_library('m')

install_data('include/gpudbg/device.h', 'include/gpudbg/gpudbg.h', 'include/gpudbg/prints.h',
  'include/gpudbg/tool.h', 'include/gpudbg/tool_device.h', install_dir: include_folder / 'gpudbg')

subdir('core')
subdir('preload')
subdir('cli')
subdir('sim')
subdir('python')
subdir('tests')
