"""As much of PyTorch's shape as afterlog hooks, with no network."""
