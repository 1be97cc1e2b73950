"""Reading and writing the iterations of a series as the steps of BP datasets."""
