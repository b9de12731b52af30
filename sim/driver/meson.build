sim_driver_sources = files(
  'address_space.c', 'alloc.c', 'array.c', 'capture.c', 'conditional.c', 'context.c', 'copy.c', 'device.c',
  'device_runtime.c', 'drawing.c', 'driver.c', 'edges.c', 'entry.c', 'event.c',
  'export_table.c', 'fill.c', 'function.c',
  'graph.c', 'handle.c', 'ipc.c', 'kernel_run.c', 'launch.c', 'library.c', 'link.c', 'list.c', 'managed.c',
  'memory.c', 'module.c', 'node.c', 'node_params.c', 'occupancy.c', 'pointer.c', 'pool.c', 'program.c',
  'ptxas.c', 'queue.c', 'replay.c', 'settings.c', 'span.c', 'stream.c', 'tensor_map.c', 'texture.c',
  'update.c', 'user_object.c', 'value.c', 'virtual.c', 'work.c',
)
