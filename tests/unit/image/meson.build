fatbin = ['-fatbin', files('kernels.cu')]
cubin = ['-cubin', files('kernels.cu')]
parts = files('caller.cu', 'callee.cu')
images = []
foreach name, arguments : {
  'plain.fatbin': fatbin + ['-arch=sm_90', '--compress-mode=none'],
  'lz4.fatbin': fatbin + ['-arch=sm_90', '--compress-mode=speed'],
  'zstd.fatbin': fatbin + ['-arch=sm_90', '--compress-mode=size', '-maxrregcount=40', '--fmad=false'],
  'mixed.fatbin': fatbin + ['-gencode=arch=compute_75,code=[compute_75,sm_86]',
    '-gencode=arch=compute_90,code=sm_90', '-gencode=arch=compute_100f,code=compute_100f'],
  'specific.fatbin': fatbin + ['-arch=sm_90a'],
  'lines.fatbin': fatbin + ['-gencode=arch=compute_90,code=sm_90', '-lineinfo', '-maxrregcount=40'],
  'specific.cubin': cubin + ['-arch=sm_90a', '-lineinfo'],
  'debug.cubin': cubin + ['-arch=sm_75', '-G'],
  'caller.fatbin': ['-fatbin', '-rdc=true', '-arch=sm_90', parts[0]],
  'callee.fatbin': ['-fatbin', '-rdc=true', '-arch=sm_90', parts[1]],
  'callee.o': ['-dc', '-arch=sm_90', parts[1]],
  'variable.cubin': ['-cubin', '-rdc=true', '-arch=sm_90', files('variable.cu')],
  'linked.fatbin': ['-fatbin', '-dlink', '-rdc=true', '-arch=sm_90', '-lineinfo', parts],
}
  images += custom_target(name, output: name, command: [nvcc, arguments, '-o', '@OUTPUT@'])
endforeach
images += custom_target('partial.cubin', output: 'partial.cubin', depends: images,
  command: [nvcc, '-cubin', '-dlink', '-rdc=true', '-arch=sm_90', '-lineinfo', parts,
    meson.current_build_dir() / 'variable.cubin', '-o', '@OUTPUT@'])

test('image', executable('test_image', 'test_image.c', dependencies: unit_suite,
  c_args: '-DIMAGES="@0@"'.format(meson.current_build_dir())), depends: images, timeout: 300)
