sim_blas_sources = files(
  'element.c', 'gemm.c', 'handle.c', 'launch.c', 'level1.c', 'lt_descriptors.c', 'lt_matmul.c', 'refused.c',
  'run.c', 'run_matmul.c', 'run_vector.c',
)
