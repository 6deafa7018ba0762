"""Reads ARM64 disassembly, to see whether the convolutions keep their sums in registers."""

import re
import subprocess
from typing import NamedTuple

FEWEST_PRODUCTS = 8  # in a loop that is worth checking
CONVOLUTIONS = "multiply_panel|multiply_tiles|Depthwise"  # in the functions' names
BRANCH = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s+(?:[^<]*, )?([0-9a-f]+) <")
ON_STACK = r"\w+\s+[qdsv{].*\[(?:sp|x29)\b"


class Loop(NamedTuple):
    function: str
    products: int  # vector multiply-adds
    registers: int  # vector registers that it names
    spills: int  # stores of them to the stack
    reloads: int  # loads from it. With no spills, these are of constants


def inner_loops(disassembly):
    """Those with no branch but the one that closes them."""
    for function, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", disassembly, re.M):
        lines = re.findall(r"^ *([0-9a-f]+):\s+(.*)", body, re.M)
        straight = {}  # the instructions since the last branch, by address
        for address, text in lines:
            straight[int(address, 16)] = text
            if branch := BRANCH.match(text):
                start = int(branch[1], 16)
                loop = _counted(function, [x for at, x in straight.items() if at >= start])
                if start in straight and loop.products >= FEWEST_PRODUCTS:
                    yield loop
                straight = {}


def _counted(function, instructions):
    return Loop(
        function,
        products=sum(bool(re.match(r"fml[as]\s+v\d+\.4s", text)) for text in instructions),
        registers=len(set(re.findall(r"\b[vqds](\d+)[.,]", " ".join(instructions)))),
        spills=sum(bool(re.match(f"st{ON_STACK}", text)) for text in instructions),
        reloads=sum(bool(re.match(f"ld{ON_STACK}", text)) for text in instructions),
    )


def disassemble(objdump, library):
    command = [objdump, "--disassemble", "--demangle", "--no-show-raw-insn", library]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def check(objdump, library):
    """Exits with 1 on a spill, or if a kernel leaves a quarter of the registers unused."""
    loops = list(inner_loops(disassemble(objdump, library)))
    kernels = [loop for loop in loops if re.search(CONVOLUTIONS, loop.function)]
    for loop in kernels:
        if loop.spills:
            raise SystemExit(f"error: an inner loop spills its registers: {loop}")
    for name in CONVOLUTIONS.split("|"):
        own = [loop for loop in kernels if name in loop.function]
        most = max((loop.registers for loop in own), default=0)
        reloads = max((loop.reloads for loop in own), default=0)
        print(f"{name}: {len(own)} loops, up to {most} registers and {reloads} reloads, no spill")
        if most <= 24:
            raise SystemExit(f"error: {name} does not use the 32 vector registers.")
