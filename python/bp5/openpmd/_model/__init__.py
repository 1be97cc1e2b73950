"""The objects of a series. They know nothing of how it is stored."""
