core_sources += files('analysis.c', 'timeline.c', 'trace.c', 'trace_decode.c', 'trace_encode.c', 'trace_text.c')
