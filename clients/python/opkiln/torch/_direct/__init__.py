"""Direct calls that PyTorch must see, to differentiate, trace or batch them.

Such a call runs no kernel of ours. Its program is *spelled* in PyTorch's own functions instead.

- `seen` finds such calls, and prepares their operands.
- `program` walks the steps. `functions` and `reductions` spell each one.
- `in_graph` puts a call into the graph of `torch.compile` as one node, which is spelled later.
"""
