"""Arrow batches in temporary files, from which any few can be read back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa


class Run(NamedTuple):
    """Batches of one schema that lie one after another in a file. Batch i runs from `ends[i]` to `ends[i + 1]`."""

    path: Path
    schema: pa.Buffer
    ends: list[int]

    @classmethod
    def written(cls, path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Run:
        ends = [0]
        try:
            with path.open("wb") as file:
                for batch in batches:
                    ends.append(ends[-1] + (file.write(batch.serialize()) if len(batch) else 0))
        except OSError as error:
            raise InputError(
                f"A large log needs room for a copy in {path.parent.parent}, which cannot be written: "
                f"{error.strerror}. Name another folder in the environment variable TMPDIR."
            ) from error
        return cls(path, schema.serialize(), ends)

    def part(self, first: int, stop: int) -> Run:
        """With just the batches from `first` up to `stop`."""
        return self._replace(ends=self.ends[first : stop + 1])

    def read(self, columns: Sequence[str]) -> list[pa.RecordBatch]:
        """The file is mapped, so only these columns are ever read from it."""
        if self.ends[0] == self.ends[-1]:
            return []
        schema = pa.ipc.read_schema(self.schema)
        with pa.memory_map(str(self.path)) as file:
            file.seek(self.ends[0])
            messages = pa.ipc.MessageReader.open_stream(file.read_buffer(self.ends[-1] - self.ends[0]))
            return [pa.ipc.read_record_batch(message, schema).select(columns) for message in messages]
