subdir('exec')
subdir('driver')
subdir('runtime')
subdir('blas')

# The libraries are built in this folder, so that it can go on LD_LIBRARY_PATH as it is. -Bsymbolic keeps
# cuGetProcAddress from handing out a preloaded library's function of the same name, and nodelete keeps the
# code of running threads from being unloaded. driver/entry.c needs separate-code.
sim_install_dir = lib_folder / 'gpudbg/sim'
sim_link_args = ['-Wl,-Bsymbolic', '-Wl,-z,nodelete,-z,separate-code', '-Wl,--exclude-libs,ALL']

sim_driver = shared_library('cuda', sim_driver_sources, soversion: '1', link_args: sim_link_args,
  dependencies: [sim_exec, cuda_headers, dl], install: true, install_dir: sim_install_dir)

# Two targets cannot have one name, so that of CUDA 12 spells its file's out.
sim_runtime = []
foreach major, own : {'13': {'soversion': '13'}, '12': {'name_suffix': '12', 'sources': 'runtime/cuda12.c'}}
  map = 'cudart@0@.map'.format(major)
  sim_runtime += shared_library(major == '13' ? 'cudart' : 'cudart.so', sim_runtime_sources, kwargs: own,
    c_args: '-DRUNTIME_MAJOR=' + major,
    link_args: sim_link_args + ['-Wl,--version-script=' + meson.current_build_dir() / map],
    link_depends: configure_file(input: 'runtime/exports.map.in', output: map, configuration: {'MAJOR': major}),
    dependencies: [core, cuda_headers, threads, dl], install: true, install_dir: sim_install_dir)
endforeach

shared_library('simredirect', 'redirect/compilers.c', 'redirect/redirect.c', link_args: sim_link_args,
  dependencies: [core, dl], install: true, install_dir: sim_install_dir)

# The other names of each library. meson itself makes a link for those that have no version.
sim_aliases = {'libcuda.so': sim_driver, 'libcudart.so': sim_runtime[0]}
if (cc.has_header('cublasLt.h', dependencies: cuda_headers, required: get_option('cublas'))
    and cc.has_header('cblas.h', required: get_option('cublas')))
  sim_blas = shared_library('cublas', sim_blas_sources, soversion: '13', link_with: sim_driver,
    link_args: sim_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'blas/exports.map'],
    link_depends: 'blas/exports.map', dependencies: [sim_exec, cuda_headers, dl],
    install: true, install_dir: sim_install_dir)
  sim_aliases += {'libcublas.so': sim_blas}
  foreach name : ['libcublas.so.12', 'libcublasLt.so.12', 'libcublasLt.so.13']
    if get_option('wheel')
      sim_aliases += {name: sim_blas}
    else
      install_symlink(name, pointing_to: 'libcublas.so.13', install_dir: sim_install_dir)
    endif
  endforeach
endif

if get_option('wheel')
  subdir('aliases')
endif
