core_sources += files('cache.c', 'digest.c', 'find_program.c', 'link_inputs.c', 'plan_bytes.c', 'source.c')
# The build id tells one build's entries in the cache from another's.
core_libraries += [dependency('libxxhash', static: true), declare_dependency(link_args: '-Wl,--build-id')]
