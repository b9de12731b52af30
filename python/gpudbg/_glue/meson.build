glue = files('__init__.py', 'capsules.py', 'cuda_bindings.py', 'cupy.py', 'cupy_curand.py', 'cupy_generators.py',
  'cupy_pool.py', 'cupy_routines.py', 'ipython.py', 'numba.py', 'numba_jit.py', 'pytest.py', 'simulator.py',
  'tensors.py', 'torch.py', 'torch_autograd.py', 'torch_copies.py',
  'torch_dynamo.py', 'torch_floats.py', 'torch_operators.py', 'triton.py')
