"""Reading: from an open dataset down to its blocks."""
