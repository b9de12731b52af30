record_sources = files('graph_steps.c', 'kept_module.c', 'recorder.c', 'replay.c', 'replay_compare.c', 'replay_memory.c', 'settings.c',
  'snapshot.c', 'snapshot_memory.c')
