"""Every operator at every dtype, size and thread count, called from Python, beside its peers."""
