"""Files behind a URL or in an archive."""
