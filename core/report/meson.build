core_sources += files('decode.c', 'encode.c', 'frames.c', 'json_report.c', 'json_text.c', 'log_reader.c',
  'log_writer.c', 'quiet_write.c', 'source.c', 'text_finding.c', 'text_report.c', 'text_summary.c', 'totals.c')
# Debian's libjansson.a goes into a shared library only with its symbols hidden, and its parser not at all:
# the log's reader is for executables.
core_libraries += declare_dependency(dependencies: dependency('jansson', static: true),
  link_args: '-Wl,--exclude-libs,libjansson.a')
