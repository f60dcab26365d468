"""The passes of the `torch.compile` backend. `graph` calls them in turn."""
