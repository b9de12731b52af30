sim_runtime_sources = files(
  'copy.c', 'device.c', 'entry.c', 'kernel.c', 'memory.c', 'node.c', 'registry.c', 'runtime.c', 'texture.c',
)
