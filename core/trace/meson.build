core_sources += files('analysis.c', 'fold.c', 'timeline.c', 'trace.c', 'trace_decode.c', 'trace_encode.c', 'trace_text.c')
