exec_sources = files(
  'access.c', 'atomic.c', 'barrier.c', 'bits.c', 'branch.c', 'builtins.c', 'call.c', 'cluster.c',
  'collective.c', 'compare.c', 'convert.c', 'copy.c', 'decode.c', 'fast.c', 'fault.c', 'float.c',
  'fragment.c', 'frame.c', 'grid.c', 'integer.c', 'kernel.c', 'lanewise.c', 'layout.c', 'matrix_memory.c',
  'mbarrier.c', 'memory.c', 'mma.c', 'modifiers.c', 'module.c', 'move.c', 'operands.c', 'order.c', 'printf.c',
  'real.c', 'shuffle.c', 'spaces.c', 'special.c', 'stall.c', 'surface.c', 'tensor.c', 'texture.c', 'video.c',
  'warp.c', 'wgmma.c',
)

# A row is read as whatever type an instruction gives it, and a product must never be fused with a sum.
# The rest lets loops over lanes become vector instructions.
exec_arguments = ['-fno-strict-aliasing', '-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']
# As a memcpy, a row is stored in narrow pieces, and the next instruction's wide loads must wait for them.
exec_arguments += cc.get_supported_arguments('-fno-tree-loop-distribute-patterns')
exec_options = get_option('optimization') == '2' ? ['optimization=3'] : []

sim_exec = declare_dependency(
  link_with: static_library('sim_exec', exec_sources, c_args: exec_arguments, override_options: exec_options,
    dependencies: [core, threads]),
  dependencies: [core, threads])
