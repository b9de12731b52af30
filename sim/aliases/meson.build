# A wheel cannot hold links, and a copy would be a second simulator. So each other name is an empty library
# that depends on the real one, and has the symbol versions that the loader asks cuBLAS for.
foreach name, library : sim_aliases
  custom_target('alias of ' + name, input: [library, '../blas/exports.map'], output: name,
    command: [cc.cmd_array(), '-shared', '-nostdlib', '-Wl,--no-as-needed,--version-script,@INPUT1@', '@INPUT0@',
      '-o', '@OUTPUT@'],
    install: true, install_dir: sim_install_dir)
endforeach
