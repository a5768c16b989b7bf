"""PyTorch's tensors and generators, as both the libraries' transforms and the loaders use them."""
