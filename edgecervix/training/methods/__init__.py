"""One file for each family of methods. Each imports PyTorch only when it trains."""
