# Without -rdc, nvcc drops device functions that no kernel calls.
helpers_ptx = custom_target('helpers.ptx', input: 'helpers.cu', output: 'helpers.ptx',
  depend_files: ['block_layout.h', 'find.cuh', 'float_layout.h', 'floats.cuh', 'frame.cuh', 'gap_layout.h', 'range_layout.h', 'heap.cuh', 'init.cuh', 'judge.cuh', 'layout.h', 'elements.h', 'probe.cuh', 'probe_layout.h', 'print.cuh',
    'print_layout.h', 'race.cuh', 'race_cells.cuh', 'race_judge.cuh', 'race_layout.h', 'race_marks.cuh', 'race_order.cuh',
    'race_quick.cuh', 'sync_block.cuh', 'sync_joins.cuh', 'sync_layout.h', 'sync_warp.cuh', 'taint.cuh', 'taint_layout.h', 'unwritten.cuh'],
  command: [nvcc, '-arch=compute_75', '-rdc=true', '-ptx', '@INPUT@', '-o', '@OUTPUT@'])

core_sources += custom_target('helpers_ptx.c', input: helpers_ptx, output: 'helpers_ptx.c', capture: true,
  command: [find_program(cuda_home / 'bin/bin2c', 'bin2c'), '--const', '--padd', '0', '--name', 'device_helpers_ptx', '@INPUT@'])
