core_sources += files('decode.c', 'encode.c', 'frames.c', 'json_report.c', 'json_text.c', 'log_reader.c',
  'log_writer.c', 'quiet_write.c', 'source.c', 'text_finding.c', 'text_report.c', 'text_summary.c', 'totals.c')
core_libraries += dependency('jansson', static: true)
