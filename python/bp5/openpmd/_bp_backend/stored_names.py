"""The attributes by which a dataset keeps track of its series."""

SNAPSHOT = "/data/snapshot"
GROUP_TABLE = "__openPMD_groups"
BOOLEAN = "__is_boolean__"
SCHEMA = "__openPMD_internal/openPMD2_adios2_schema"
# bp5's additions; docs/openpmd.md explains them.
LEDGER = "__bp5_openPMD/ledger"
RESUMED_AT = "__bp5_openPMD/resumed_at"
