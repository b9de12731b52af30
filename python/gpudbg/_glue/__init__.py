"""One module for each framework. Its `attach` is called once the framework has been imported."""
