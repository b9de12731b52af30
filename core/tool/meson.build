core_sources += files('code.c', 'spaces.c')
# What a library of ours holds is hidden, and tools call these.
tool_api_sources = files('edits.c', 'view.c', 'view_instr.c')
