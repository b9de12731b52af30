subdir('exec')
