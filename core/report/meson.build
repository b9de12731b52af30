core_sources += files('buffer_history.c', 'build_id.c', 'colour.c', 'decode.c', 'encode.c', 'frames.c', 'html_buffers.c', 'html_figures.c', 'html_findings.c', 'html_report.c', 'html_timeline.c',
  'in_flight.c',
  'json_report.c', 'json_text.c', 'junit_report.c', 'log_reader.c', 'log_writer.c', 'markup.c', 'quiet_write.c',
  'ranks.c', 'report.c', 'sarif.c', 'sarif_report.c', 'source.c', 'suppression_file.c', 'suppressions_json.c',
  'text_finding.c', 'text_report.c', 'text_summary.c', 'totals.c')
core_sources += custom_target('page_style.c', input: 'page.css', output: 'page_style.c', capture: true,
  command: [find_program(cuda_home / 'bin/bin2c', 'bin2c'), '--const', '--padd', '0', '--name', 'page_style', '@INPUT@'])
# Debian's libjansson.a goes into a shared library only with its symbols hidden, and its parser not at all:
# the log's reader is for executables.
core_libraries += declare_dependency(dependencies: dependency('jansson', static: true),
  link_args: '-Wl,--exclude-libs,libjansson.a')
