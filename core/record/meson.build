core_sources += files('choice.c', 'format.c', 'read.c', 'write.c')
