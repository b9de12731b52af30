sessions_sources = files('calls.c', 'events.c', 'features.c', 'repeats.c', 'sessions.c', 'verdicts.c')
