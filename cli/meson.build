# The installed tree can be moved, so its parts know each other only by relative paths.
realpath = [find_program('realpath'), '--canonicalize-missing', '--no-symlinks', '--relative-to']
installed_bin = get_option('prefix') / (get_option('wheel') ? get_option('datadir') / 'bin' : get_option('bindir'))
installed_lib = get_option('prefix') / lib_folder
bin_to_lib = run_command(realpath, installed_bin, installed_lib, check: true).stdout().strip()
lib_to_bin = run_command(realpath, installed_lib, installed_bin, check: true).stdout().strip()
lib_to_include = run_command(realpath, installed_lib, get_option('prefix') / include_folder,
  check: true).stdout().strip()

gpudbg = executable('gpudbg', 'arguments.c', 'complete.c',
  'doctor.c', 'doctor_file.c', 'environment.c', 'help.c', 'main.c',
  'ptx.c', 'ptx_input.c', 'replay.c', 'report.c', 'report_files.c', 'report_follow.c', 'report_places.c', 'run.c',
  'supervisor.c',
  c_args: '-DBIN_TO_LIB="@0@"'.format(bin_to_lib), dependencies: [core, cuda_headers, dl], install: true)

install_data('completion/gpudbg', install_dir: data_folder / 'bash-completion/completions')
install_data('completion/_gpudbg', install_dir: data_folder / 'zsh/site-functions')

configure_file(input: 'gpudbg.pc.in', output: 'gpudbg.pc', install_dir: lib_folder / 'pkgconfig',
  configuration: {'version': meson.project_version(), 'lib_to_bin': lib_to_bin, 'lib_to_include': lib_to_include})

fill_in_options = executable('fill-in-options', 'fill_in_options.c', dependencies: core)
custom_target('gpudbg.1', input: 'gpudbg.1.in', output: 'gpudbg.1',
  command: [fill_in_options, 'man', '@INPUT@'], capture: true,
  install: true, install_dir: man_folder / 'man1')

options_doc = files('../docs/options.md')
options_doc_now = custom_target('options.md', input: options_doc, output: 'options.md',
  command: [fill_in_options, 'markdown', '@INPUT@'], capture: true)
run_target('update-docs', command: ['cp', options_doc_now, options_doc])
# If this fails, run `meson compile update-docs`.
test('options-doc', find_program('diff'), args: ['-u', options_doc, options_doc_now])
