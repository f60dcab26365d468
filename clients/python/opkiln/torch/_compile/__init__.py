"""The passes of the `torch.compile` backend. `opkiln.torch._backend` calls them in turn."""
