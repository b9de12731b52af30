glue = files('__init__.py', 'ipython.py', 'pytest.py', 'tensors.py', 'torch.py', 'torch_autograd.py', 'torch_copies.py',
  'torch_dynamo.py', 'torch_floats.py', 'torch_operators.py', 'triton.py')
