# With -fsanitize=fuzzer-no-link, as scripts/fuzz builds them, these are libFuzzer's. Otherwise replay.c runs a
# fixed number of changed seeds through each. An input that once failed goes in seeds/NAME.
here = meson.current_source_dir()
ptx_seeds = [here / '../ptx', here / '../lint', here / 'seeds/ptx']
fatbins = []
cubins = []
foreach image : images
  fatbins += image.full_path().endswith('.fatbin') ? [image.full_path()] : []
  cubins += image.full_path().endswith('.cubin') ? [image.full_path()] : []
endforeach

targets = {
  'ptx': {'is_text': true, 'runs': 5000, 'seeds': ptx_seeds},
  'instrument': {'is_text': true, 'runs': 600, 'seeds': ptx_seeds},
  'lint': {'is_text': true, 'runs': 1000, 'seeds': ptx_seeds},
  'fatbin': {'source': 'image', 'runs': 3000, 'seeds': fatbins},
  'cubin': {'source': 'image', 'runs': 3000, 'seeds': cubins},
  'log': {'is_text': true, 'runs': 1000, 'seeds': [here / '../logs', here / 'seeds/log']},
  'recording': {'runs': 5000, 'seeds': [here / '../recordings']},
  'printf': {'runs': 5000, 'seeds': [here / 'seeds/printf']},
  'options': {'is_text': true, 'runs': 3000, 'seeds': [here / 'seeds/options']},
  'suppressions': {'is_text': true, 'runs': 3000, 'seeds': [here / 'seeds/suppressions']},
}

if get_option('c_args').contains('-fsanitize=fuzzer-no-link')
  engine = declare_dependency(link_args: '-fsanitize=fuzzer')
else
  engine = declare_dependency(link_with: static_library('replay', 'replay.c', include_directories: root))
endif
mutate_text = static_library('mutate_text', 'mutate_text.c', include_directories: root)

foreach name, target : targets
  fuzzer = executable('fuzz_' + name, 'fuzz_@0@.c'.format(target.get('source', name)),
    link_whole: target.get('is_text', false) ? mutate_text : [], dependencies: [engine, core])
  test('fuzz_' + name, fuzzer, args: ['-runs=@0@'.format(target['runs']), target['seeds']], depends: images,
    timeout: 300)
endforeach
