"""Writing through ranks that are set aside to assemble regular chunks. Start with `open_staged`."""

from bp5.staging._open import open_staged
from bp5.staging._step import StagedStep
from bp5.staging._writer import StagedWriter

__all__ = ["StagedStep", "StagedWriter", "open_staged"]
