"""What a conversion reads: the steps of a dataset, or the iterations of a series."""
