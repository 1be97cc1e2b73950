"""openPMD series, under the names of openPMD-api: ``import bp5.openpmd as io``."""

from bp5 import __version__
from bp5.openpmd._enums import (
    Access,
    Datatype,
    Geometry,
    Iteration_Encoding,
    Unit_Dimension,
    determine_datatype,
)
from bp5.openpmd._errors import Error, ErrorNoSuchAttribute, ErrorWrongAPIUsage
from bp5.openpmd._errors import NoSuchKey as NoSuchKey  # Released pickles find it here.
from bp5.openpmd._finding import is_series, is_series_file, series_in
from bp5.openpmd._iteration_maps import ReadIterations, WriteIterations
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.descriptors import ChunkInfo, Dataset
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import Node
from bp5.openpmd._model.records import (
    Mesh,
    MeshComponent,
    Meshes,
    ParticlePatches,
    Particles,
    ParticleSpecies,
    PatchComponent,
    PatchRecord,
    Record,
)
from bp5.openpmd._series import Series, list_series
from bp5.openpmd._tree_backend.source import backend_of

__license__ = "BSD-3-Clause"

Access_Type = Access
Attributable = Node
Iteration_Container = ReadIterations | WriteIterations
Mesh_Container = Meshes
Particle_Container = Particles
Particle_Patches = ParticlePatches
Patch_Record = PatchRecord
Record_Component = RecordComponent
Mesh_Record_Component = MeshComponent
Patch_Record_Component = PatchComponent

file_extensions = ["bp", "bp5", "h5", "json"]
"""Those that bp5 can write."""
variants = {
    "adios1": False,
    "adios2": True,
    "hdf5": True,
    "json": True,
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
    "Iteration_Container",
    "Iteration_Encoding",
    "Mesh",
    "MeshComponent",
    "Mesh_Container",
    "Mesh_Record_Component",
    "Node",
    "ParticleSpecies",
    "Particle_Container",
    "Particle_Patches",
    "PatchComponent",
    "Patch_Record",
    "Patch_Record_Component",
    "Record",
    "RecordComponent",
    "Record_Component",
    "Series",
    "Unit_Dimension",
    "__version__",
    "backend_of",
    "determine_datatype",
    "file_extensions",
    "is_series",
    "is_series_file",
    "list_series",
    "series_in",
    "variants",
]
