core_sources += files('condition.c', 'debug_info.c', 'places.c', 'spec.c', 'value_text.c')
