breaks_sources = files('channel.c', 'hits.c', 'interface.c', 'launches.c', 'pause.c', 'points.c', 'prompt.c',
  'prompt_buffers.c', 'records.c', 'transfers.c', 'twins.c')
