"""The repairers that come with the product. Each chooses one control, or declines."""
