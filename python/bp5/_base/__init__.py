"""What every other part may use. It imports only the core."""
