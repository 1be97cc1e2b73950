"""The options of `bp5.open`, from arguments and from files."""
