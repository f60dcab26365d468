"""`make bench-gpu`: opkiln beside PyTorch, torch.compile, CuPy and a copy, on one GPU."""
