"""``adios2.derived_variable``."""


class DerivedVariable:
    """Only a name for annotations: `IO.define_derived_variable` refuses."""
