# The preload gives this folder to every Python that it is in; see preload/python/startup.c.
glue_folder = get_option('libdir') / 'gpudbg/python'
install_data('sitecustomize.py', install_dir: glue_folder)

package = files('gpudbg/__init__.py', 'gpudbg/_imports.py', 'gpudbg/_native.py', 'gpudbg/_sessions.py',
  'gpudbg/py.typed', 'gpudbg/pytest_plugin.py')
subdir('gpudbg/_glue')

foreach folder : [glue_folder]
  install_data(package, install_dir: folder / 'gpudbg')
  install_data(glue, install_dir: folder / 'gpudbg/_glue')
endforeach
