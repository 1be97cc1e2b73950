"""openPMD series, under the names of openPMD-api: ``import bp5.openpmd as io``."""

from bp5 import __version__
from bp5.openpmd._enums import Access, Datatype, Geometry, Iteration_Encoding, Unit_Dimension
from bp5.openpmd._errors import Error, ErrorNoSuchAttribute, ErrorWrongAPIUsage
from bp5.openpmd._errors import NoSuchKey as NoSuchKey  # Released pickles find it here.
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.descriptors import ChunkInfo, Dataset
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import Node
from bp5.openpmd._model.records import Mesh, MeshComponent, ParticleSpecies, PatchComponent, Record
from bp5.openpmd._series import Series, is_series, list_series, series_in

Access_Type = Access
Record_Component = RecordComponent
Mesh_Record_Component = MeshComponent
Patch_Record_Component = PatchComponent

file_extensions = ["bp", "bp4", "bp5"]
variants = {
    "adios1": False,
    "adios2": True,
    "hdf5": False,
    "json": False,
    "mpi": True,
    "toml": False,
}

__all__ = [
    "Access",
    "Access_Type",
    "ChunkInfo",
    "Dataset",
    "Datatype",
    "Error",
    "ErrorNoSuchAttribute",
    "ErrorWrongAPIUsage",
    "Geometry",
    "Iteration",
    "Iteration_Encoding",
    "Mesh",
    "MeshComponent",
    "Mesh_Record_Component",
    "Node",
    "ParticleSpecies",
    "PatchComponent",
    "Patch_Record_Component",
    "Record",
    "RecordComponent",
    "Record_Component",
    "Series",
    "Unit_Dimension",
    "__version__",
    "file_extensions",
    "is_series",
    "list_series",
    "series_in",
    "variants",
]
