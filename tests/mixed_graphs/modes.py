"""The options with which a graph is compiled."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    march: str
    precision: str

    @property
    def has_fpu(self):
        letters = self.march.split("_")[0]
        return "f" in letters or "g" in letters


TARGETS = [
    Target("rv32imafc", "f32"),
    Target("rv64gc", "f32"),
    Target("rv64gcv", "f32"),
    Target("rv32imafc_zve32f_zvl128b", "f32"),
    Target("rv32imac", "fixed"),
    Target("rv32ec", "fixed"),
    Target("rv32imc_zve32x_zvl128b", "fixed"),
    Target("rv64imac_zba_zbb", "fixed"),
    Target("rv64gcv", "fixed"),
    Target("rv32imac", "q16"),
    Target("rv32ec", "q16"),
    Target("rv32imc_zve32x_zvl128b", "q16"),
    Target("rv64imac_zba_zbb", "q16"),
    Target("rv64gcv", "q16"),
]
SOFT_FLOAT = Target("rv32imac", "f32")


@dataclass(frozen=True)
class Mode:
    target: Target
    goal: str
    harts: int
    board: str
    standalone: bool

    @property
    def options(self):
        options = ["--march", self.target.march, "--precision", self.target.precision]
        if self.goal != "speed":
            options += ["--optimize", self.goal]
        if self.harts > 1:
            options += ["--harts", str(self.harts)]
        if self.board != "qemu-virt":
            options += ["--board", self.board]
        if self.standalone:
            options.append("--standalone")
        return options


def mode_for(graph):
    draw = random.Random(f"mode {graph.seed}")
    targets = TARGETS * 2 + [SOFT_FLOAT]
    if graph.kind.has_nans:
        targets = [target for target in targets if target.precision != "q16"]
    if graph.kind.is_scaled:
        targets = [target for target in targets if target.precision == "fixed"]
    target = draw.choice(targets)
    goals = ["speed", "speed", "ram", "size"]
    if graph.kind.name == "image":
        # Chains of layers are streamed only for images.
        goals += ["ram"] * 3
    # A square root without an FPU comes from picolibc, which --standalone refuses.
    needs_libm = target.precision == "f32" and not target.has_fpu
    return Mode(
        target,
        goal=draw.choice(goals),
        harts=draw.choice([1, 1, 1, 1, 2, 3, 4]),
        board=draw.choice(["qemu-virt", "qemu-virt", "linux"]),
        standalone=draw.random() < 0.3 and not needs_libm,
    )
