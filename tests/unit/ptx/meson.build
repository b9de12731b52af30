foreach name : ['builder', 'flow', 'join', 'lexer', 'parser', 'printer']
  test('ptx_' + name, executable('test_' + name, 'test_' + name + '.c', dependencies: unit_suite), timeout: 300)
endforeach
test('cache', executable('test_cache', 'test_cache.c', dependencies: unit_suite), timeout: 300)
