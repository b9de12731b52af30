scan_ptx = custom_target('scan.ptx', input: '../device/scan.cu', output: 'scan.ptx',
  depend_files: ['../device/elements.h', '../device/scan.h'],
  command: [nvcc, '-arch=compute_75', '-ptx', '@INPUT@', '-o', '@OUTPUT@'])

# nvcc marks it with its own PTX version, which older drivers refuse.
old_scan_ptx = custom_target('old_scan.ptx', input: scan_ptx, output: 'old_scan.ptx', capture: true,
  command: ['sed', 's/^[.]version .*/.version 8.0/', '@INPUT@'])

core_sources += custom_target('scan_ptx.c', input: old_scan_ptx, output: 'scan_ptx.c', capture: true,
  command: [find_program(cuda_home / 'bin/bin2c', 'bin2c'), '--const', '--padd', '0', '--name', 'device_scan_ptx', '@INPUT@'])

core_sources += files('buffer_decode.c', 'buffer_encode.c', 'buffer_list.c', 'buffer_text.c', 'element.c',
  'ledger.c', 'npy.c', 'statistics.c')
