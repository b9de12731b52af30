sessions_sources = files('calls.c', 'events.c', 'features.c', 'sessions.c', 'verdicts.c')
