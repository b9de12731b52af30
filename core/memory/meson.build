core_sources += files('address_index.c', 'allocation.c', 'allocations.c', 'flat_view.c', 'layers.c',
  'range_table.c', 'sub_allocations.c', 'tensors.c')
