"""`run --port` and `verify --port`, against a board's own image in QEMU, over good lines and bad ones."""

import json
import random
import socket
import struct

import numpy as np
import product
import pytest
from helpers import MODELS, assert_refused, floats, model_of, saved
from serial_rig import (
    BOARD,
    DONE,
    HELLO,
    READ,
    REFUSED,
    RESET,
    RUN,
    STEP,
    STRANGER,
    WRITE,
    Machine,
    Port,
    break_model,
    frame,
)

TWO_LAYER = MODELS / "two_layer/model.onnx"
DATA = ("--input", MODELS / "two_layer/test_data_set_0/input_0.pb")
# A run that is lost, done twice or given the wrong state changes every later total.
WIDTH = 48
SAMPLES = np.random.default_rng(0).integers(-(2**24), 2**24, (6, WIDTH), dtype=np.int32)
SAMPLES[:, :4] = 0x007E7D7E  # the bytes that frames escape
TOTALS = np.cumsum(SAMPLES, axis=0, dtype=np.int32)


def compiled(model, folder, *options):
    return folder / "model.elf", product.report("compile", model, "-o", folder / "model.elf", *BOARD, *options)


@pytest.fixture(scope="module")
def adder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adder")
    row = f"int32[1, {WIDTH}]"
    model = model_of(f"({row} x, {row} old) => ({row} total) {{ total = Add(x, old) }}")
    return compiled(saved(model, folder), folder, "--state", "total=old")[0]


@pytest.fixture(scope="module")
def two_layer(tmp_path_factory):
    return compiled(TWO_LAYER, tmp_path_factory.mktemp("two_layer"))


def add_up(elf, machine, **faults):
    with Port(machine.uart, **faults) as port:
        result = product.run(elf, {"x": SAMPLES}, "--port", port)
    np.testing.assert_array_equal(result.outputs[0], TOTALS)
    assert result.report["status"] == 0
    return result.report


def test_runs_and_verifies_at_a_port(two_layer):
    feeds = {"input": floats(3, 16)}
    with Machine(two_layer[0]) as machine, Port(machine.uart) as port:
        result = product.run(TWO_LAYER, feeds, *BOARD, "--port", port)
        summary = product.call("run", two_layer[0], *DATA, "--port", port).stdout
        verdict = product.report("verify", TWO_LAYER, *BOARD, "--port", port)
    assert product.error_over_peak(result.outputs[0], product.reference(TWO_LAYER, feeds)[0]) <= 1e-3
    report = result.report
    assert report["ran_on"] == "port"
    assert report["instructions"] == product.run(TWO_LAYER, feeds, *BOARD).report["instructions"]
    assert 0 <= report["cycles"] - report["instructions"] < 40  # QEMU's cycles, with those of reading the counter
    assert report["milliseconds"] == pytest.approx(report["cycles"] / 320e3)
    assert 0 < report["stack_bytes_used"] <= two_layer[1]["stack_bytes"]
    assert " ms at 320 MHz" in summary and f"at {port}" in summary and "QEMU" not in summary
    assert verdict["passed"] and verdict["data_sets"][0]["cycles"] > 0


def test_without_a_port_qemu_runs_the_image_or_its_twin(two_layer):
    image = product.call("run", two_layer[0], *DATA)
    assert "cycles" in image.stdout and "in QEMU" in image.stdout and not image.stderr
    twin = product.call("run", TWO_LAYER, *DATA, "--board", "longan-nano", "--json")
    assert "QEMU has no longan-nano" in twin.stderr
    report = json.loads(twin.stdout)
    assert (report["ran_on"], report["cycles"]) == ("qemu-twin", None)
    assert product.report("verify", TWO_LAYER, "--board", "esp32c3")["passed"]


class Noise:
    def __init__(self, fault, seed):
        self.fault, self.random, self.count = fault, random.Random(seed), 0

    def __call__(self, piece):
        return b"".join(self.spoil(byte) if self.random.random() < 1 / 300 else bytes([byte]) for byte in piece)

    def spoil(self, byte):
        self.count += 1
        stray = self.random.choice([0x7E, 0x7D, 0, self.random.randrange(256)])
        faults = {"drop": [], "flip": [byte ^ 1 << self.random.randrange(8)], "stray": [stray, byte]}
        return bytes(faults[self.fault])


@pytest.mark.parametrize("fault", ["drop", "flip", "stray"])
def test_survives_damage_in_both_directions(adder, fault):
    there, back = Noise(fault, 1), Noise(fault, 2)
    with Machine(adder) as machine:
        assert not add_up(adder, machine, to_board=there, to_host=back)["warnings"]
    assert there.count >= 3 and back.count >= 3


def test_skips_boot_noise(adder):
    banners = [b"ESP-ROM:esp32c3-api1-20210207\r\nrst:0x1 (POWERON)\r\n~}" + random.Random(0).randbytes(500)]
    with Machine(adder) as machine:
        machine.uart.sendall(b"AT+RST\r\n~" + random.Random(1).randbytes(100))
        add_up(adder, machine, to_host=lambda piece: (banners.pop() if banners else b"") + piece)
    assert not banners


def test_a_run_whose_reply_is_lost_is_not_done_twice(adder):
    runs = []

    def watch(piece):
        runs.append(piece if piece[1] == RUN else None)
        return piece

    def lose_first_reply(piece):
        return b"" if runs[-1] is not None and runs.count(runs[-1]) == 1 else piece

    with Machine(adder) as machine:
        add_up(adder, machine, to_board=watch, to_host=lose_first_reply)
    assert len(runs) - runs.count(None) >= 2 * len(SAMPLES)


@pytest.mark.parametrize("kind", [WRITE, RUN, READ], ids=["write", "run", "read"])
def test_survives_resets_in_mid_transfer(adder, kind):
    seen = set()
    with Machine(adder) as machine:

        def interrupt(piece):
            if piece[1] != kind or piece in seen:
                return piece
            seen.add(piece)
            if len(seen) not in (3, 6):
                return piece
            machine.uart.sendall(piece[: len(piece) // 2])
            machine.reset()
            return piece[len(piece) // 2 :]

        assert "restarted 2 times" in add_up(adder, machine, to_board=interrupt)["warnings"][0]


def test_gives_up_on_a_board_that_restarts_at_every_run(two_layer):
    with Machine(two_layer[0]) as machine:

        def brown_out(piece):
            if piece[1] == RUN:
                machine.reset()
            return piece

        with Port(machine.uart, to_board=brown_out) as port:
            assert_refused(product.call("run", two_layer[0], *DATA, "--port", port), "keeps restarting", "power")


def test_refuses_a_board_with_another_model(adder, two_layer):
    with Machine(adder) as machine, Port(machine.uart) as port:
        assert_refused(product.call("run", two_layer[0], *DATA, "--port", port), "another model", "onnx2rv flash")


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (lambda _: b"", "TX goes to"),
        (lambda piece: piece, "comes back"),
        (lambda _: b"blink\x1b\r\n", '"blink...'),
        (lambda _: b"onnx2rv self-test: q16\r\n", "without --self-test"),
    ],
    ids=["silence", "echo", "text", "self-test"],
)
def test_no_answer_gets_advice(two_layer, answer, advice):
    near, far = socket.socketpair()

    def stand_in(piece):
        far.sendall(answer(piece))
        return b""

    with near, far, Port(near, to_board=stand_in) as port:
        result = product.call("run", two_layer[0], *DATA, "--port", port, "--timeout", 1)
    assert_refused(result, port, "did not answer", advice)


def test_refuses_what_is_no_port_or_no_board(two_layer, tmp_path):
    (tmp_path / "file").write_text("kept")
    assert_refused(product.call("run", two_layer[0], *DATA, "--port", tmp_path / "absent"), "cannot open", "absent")
    assert_refused(product.call("run", two_layer[0], *DATA, "--port", tmp_path / "file"), "not a serial port")
    assert_refused(product.call("run", TWO_LAYER, *DATA, "--port", tmp_path / "file"), "--board")
    assert (tmp_path / "file").read_text() == "kept"


def test_reports_a_trap_and_stays_ready(tmp_path):
    elf = compiled(TWO_LAYER, tmp_path)[0]
    address = break_model(elf)
    with Machine(elf) as machine, Port(machine.uart) as port:
        for _ in range(2):
            assert_refused(product.call("run", elf, *DATA, "--port", port), "trapped", "illegal instruction", address)


def test_damage_never_reaches_beyond_the_range_that_is_sent_again(tmp_path):
    elf, manifest = compiled(TWO_LAYER, tmp_path, "--optimize", "ram")
    size = manifest["arena_bytes"]
    with Machine(elf) as machine:
        assert machine.ask(frame(READ, 1, 0, 4))[0] == STRANGER
        assert machine.ask(frame(HELLO, 10))[0] == DONE
        assert machine.ask(frame(WRITE, 11, 0, data=bytes(size)))[0] == DONE
        request = frame(WRITE, 12, 8, data=b"abcd")
        for bit in range(8, 8 * len(request)):
            damaged = bytearray(request)
            damaged[bit // 8] ^= 1 << bit % 8
            machine.uart.sendall(damaged)
        assert machine.ask(request)[0] == DONE
        machine.uart.sendall(request.replace(b"abcd", b"abXd"))  # a late repeat
        assert machine.ask(frame(WRITE, 13, size - 2, data=b"abcd"))[0] == REFUSED
        assert machine.ask(frame(WRITE, 99, 0, data=b"abcd"))[0] == STRANGER
        # QEMU's UART drops the end of a long reply when the reader is slow.
        pieces = [frame(READ, 14 + index, at, min(32, size - at)) for index, at in enumerate(range(0, size, 32))]
        assert b"".join(machine.ask(piece)[1] for piece in pieces) == bytes(8) + b"abcd" + bytes(size - 12)


def test_steps_add_up_to_a_run(two_layer):
    elf, manifest = two_layer
    source, result = manifest["inputs"][0], manifest["outputs"][0]
    sample = floats(1, 16)
    numbers = iter(range(1, 100))
    with Machine(elf) as machine:
        machine.ask(frame(HELLO, next(numbers)))
        machine.ask(frame(RESET, next(numbers)))
        machine.ask(frame(WRITE, next(numbers), source["offset"], data=sample.tobytes()))
        steps = []
        while not steps or steps[-1][2] == 2:
            steps.append(struct.unpack("<QQiI", machine.ask(frame(STEP, next(numbers)))[1]))
        output = machine.ask(frame(READ, next(numbers), result["offset"], result["bytes"]))[1]
    assert len(steps) >= 2 and steps[-1][2] == 0 and all(step[0] > 0 for step in steps)
    expected = product.reference(TWO_LAYER, {"input": sample})[0]
    assert product.error_over_peak(np.frombuffer(output, np.float32).reshape(expected.shape), expected) <= 1e-3
