# The preload gives this folder to every Python that it is in; see preload/python/startup.c.
glue_folder = lib_folder / 'gpudbg/python'
install_data('sitecustomize.py', install_dir: glue_folder)

package = files('gpudbg/__init__.py', 'gpudbg/_imports.py', 'gpudbg/_native.py', 'gpudbg/_sessions.py',
  'gpudbg/py.typed', 'gpudbg/pytest_plugin.py')
subdir('gpudbg/_glue')

install_data(package, install_dir: glue_folder / 'gpudbg')
install_data(glue, install_dir: glue_folder / 'gpudbg/_glue')

# As a folder, since meson-python keeps only one destination for each file that is named.
if get_option('wheel')
  install_subdir('gpudbg', install_dir: python.get_install_dir(), exclude_files: '_glue/meson.build',
    exclude_directories: ['__pycache__', '_glue/__pycache__'])
endif
