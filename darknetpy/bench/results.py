"""A benchmark's results: as a table, as JSON, and against an earlier run's."""

import math
import statistics
from dataclasses import asdict, dataclass
from typing import Any

from darknetpy.bench.profile import Op
from darknetpy.bench.race import Ratio
from darknetpy.errors import FileError
from darknetpy.formats.versioned import read_versioned, versioned_text

FORMAT = 1
TITLES = {
    "ours": "darknetpy",
    "torch": "-kernels torch",
    "eager": "eager PyTorch, no loader or loss",
    "darknet": "Darknet",
}
# Two runs differ by this much for reasons that no round within them shows, such as memory layout.
LEAST_NOISE = 0.04
STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class Results:
    settings: dict[str, Any]  # what must be the same for two runs to compare
    machine: dict[str, Any]
    speeds: dict[str, list[float]]  # img/s in each round, by trainer
    peak_bytes: dict[str, int]
    ops: list[Op]
    inference: dict[str, float]
    loader: dict[str, float]

    @property
    def ratios(self) -> dict[str, Ratio]:
        ours = self.speeds["ours"]
        return {
            name: Ratio.of(ours, theirs) for name, theirs in self.speeds.items() if name != "ours"
        }

    def as_json(self) -> str:
        ratios = {name: asdict(ratio) for name, ratio in self.ratios.items()}
        return versioned_text(FORMAT, asdict(self) | {"ratios": ratios}, key="format")

    def table(self) -> list[str]:
        spread = "ours over it (quartiles)"
        lines = [f"{'Training':<38}{'img/s':>8}{'peak GB':>9}   {spread}"]
        for name, speeds in self.speeds.items():
            speed, peak = statistics.median(speeds), self.peak_bytes[name] / 1e9
            line = f"  {TITLES[name]:<36}{speed:>8.2f}{peak:>9.2f}"
            if ratio := self.ratios.get(name):
                line += f"   {ratio.mean:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
                line += f" in {len(speeds)} rounds"
            lines.append(line)
        lines.append(f"  Eager PyTorch ran in its fastest mode: {self.machine['eager']}.")
        if self.machine["held_to_avx2"]:
            lines.append("  darknetpy and PyTorch were both held to AVX2.")
        lines += ["", *self._op_table()]
        for title, figures in (("Inference", self.inference), ("Loader", self.loader)):
            lines += ["", f"{title:<38}{'img/s':>8}"]
            lines += [f"  {name:<36}{speed:>8.1f}" for name, speed in figures.items()]
        return lines

    def _op_table(self) -> list[str]:
        row = "{:<38}{:>8}{:>7}{:>7}{:>9}{:>7}{:>10}".format
        gflops, gbytes = self.machine["gflops"], self.machine["gbytes_per_second"]
        total = sum(op.seconds for op in self.ops)
        lines = [row("One iteration", "ms", "share", "calls", "GFLOP/s", "GB/s", "of limit")]
        for op in self.ops:
            compute, traffic = op.flops / op.seconds / 1e9, op.bytes / op.seconds / 1e9
            figures = (
                str(op.calls),
                f"{compute:.0f}" if op.flops else "",
                f"{traffic:.1f}",
                f"{max(compute / gflops, traffic / gbytes):.0%}",
            )
            time = f"{1000 * op.seconds:.1f}", f"{op.seconds / total:.0%}"
            lines.append(row(f"  {op.name}", *time, *(figures if op.calls else [""] * 4)).rstrip())
        return [
            *lines,
            row(
                "  this machine's limits", "", "", "", f"{gflops:.0f}", f"{gbytes:.1f}", ""
            ).rstrip(),
            "  An op passes 100% by working in the cache, or by Winograd's fewer multiplications.",
        ]


@dataclass(frozen=True)
class Earlier:
    path: str
    settings: dict[str, Any]
    device: str
    ratios: dict[str, Ratio]

    @staticmethod
    def read(path: str) -> "Earlier":
        cure = "Make some with -json."
        with read_versioned(path, "bench results file", FORMAT, cure, key="format") as saved:
            ratios = {name: Ratio(**ratio) for name, ratio in saved["ratios"].items()}
            if "eager" not in saved["machine"]:
                ratios.pop("eager", None)  # that baseline had neither its best mode nor allocator
            return Earlier(path, dict(saved["settings"]), saved["machine"]["device"], ratios)

    def require_same(self, settings: dict[str, Any]) -> None:
        for key, value in self.settings.items():
            if settings.get(key) != value:
                raise FileError(
                    self.path,
                    f"these results are for {key}={value}, but this run has {settings.get(key)}. "
                    "Run with the same cfg and flags.",
                )

    def compare(self, ratios: dict[str, Ratio]) -> tuple[list[str], bool]:
        """The verdicts, and whether any ratio has fallen by more than the noise."""
        lines, has_fallen = [], False
        for name in filter(ratios.__contains__, self.ratios):
            before, now = self.ratios[name], ratios[name]
            error = math.hypot(before.error, now.error)
            noise = max(LEAST_NOISE, 1 - math.exp(-STANDARD_ERRORS * error))
            change = now.mean / before.mean - 1
            verdict = "SLOWER" if change < -noise else "no slower"
            if verdict != "SLOWER" and noise > 0.08:
                verdict += ", but too noisy to tell of 10%: raise -seconds"
            has_fallen |= change < -noise
            lines.append(
                f"Against {TITLES.get(name, name)}: {before.mean:.2f}x before, {now.mean:.2f}x "
                f"now ({change:+.1%}, noise {noise:.1%}): {verdict}"
            )
        return lines, has_fallen
