"""The table of what went in and out at each line and zone, for each video in turn."""

from collections import Counter
from collections.abc import Sequence

from darknetpy import progress
from darknetpy.formats.image import Image
from darknetpy.inference.counting import Boundary, Line, Zone
from darknetpy.inference.picture import draw_boundary
from darknetpy.inference.results import Detections
from darknetpy.inference.sources import sequence_of
from darknetpy.inference.writers.tables import AddRows


class Crossings:
    def __init__(
        self,
        lines: Sequence[Line],
        zones: Sequence[Zone],
        names: Sequence[str],
        add_rows: AddRows,
    ) -> None:
        self._boundaries: dict[str, Boundary] = {
            **{f"line {number}": line for number, line in enumerate(lines, 1)},
            **{f"zone {number}": zone for number, zone in enumerate(zones, 1)},
        }
        self._names = names
        self._add_rows = add_rows
        self._sequence: str | None = None
        self._sizes: set[tuple[int, int]] = set()
        self.totals: dict[tuple[str, str], Counter[str]] = {}  # by region and class

    def __call__(self, found: Detections) -> None:
        self._check_size(found)
        if found.tracks is None:
            self._count_photo(found)
            return
        if sequence_of(found) != self._sequence:
            self.close()
            self._sequence = sequence_of(found)
        for boundary in self._boundaries.values():
            boundary.update(found)

    def close(self) -> None:
        """Ends the video that is being counted."""
        if self._sequence is not None:
            for region, boundary in self._boundaries.items():
                self._write(self._sequence, region, boundary.counts)
                boundary.reset()
        self._sequence = None

    def draw(self, canvas: Image) -> None:
        for region, boundary in self._boundaries.items():
            counts = boundary.counts.values()
            ins, outs = (sum(pair[side] for pair in counts) for side in (0, 1))
            caption = region if self._sequence is None else f"{region}: {ins} in, {outs} out"
            draw_boundary(canvas, boundary, caption)

    def _count_photo(self, found: Detections) -> None:
        """Nothing crosses in a photo, so its objects are inside a zone or outside it."""
        for region, zone in self._boundaries.items():
            assert isinstance(zone, Zone)
            inside = found[zone.holds(found)].counts
            counts = {name: (inside[name], n - inside[name]) for name, n in found.counts.items()}
            self._write(found.source, region, counts)

    def _write(self, source: str | None, region: str, counts: dict[str, tuple[int, int]]) -> None:
        self._add_rows([(source, region, name, *counts.get(name, (0, 0))) for name in self._names])
        for name, (ins, outs) in counts.items():
            self.totals.setdefault((region, name), Counter()).update({"in": ins, "out": outs})

    def _check_size(self, found: Detections) -> None:
        if found.size in self._sizes:
            return
        self._sizes.add(found.size)
        for region, boundary in self._boundaries.items():
            low, high = boundary.points.min(axis=0), boundary.points.max(axis=0)
            if (low >= found.size).any() or (high <= 0).any() or (high <= 1).all():
                progress.warn(
                    f"{region} is not within {found.source}, so nothing is counted there. Give it "
                    f"in that picture's pixels, of which it has {found.size[0]} x {found.size[1]}."
                )
