"""Graphs that are large enough for the compiler to take its other ways. benchmarks/scaling.py times larger ones."""

import product
import pytest
import scaling
from helpers import assert_matches_reference, floats, nodes_model, saved


def graph_of(name, nodes):
    kind = scaling.KINDS[name]
    return scaling.model_of(kind, nodes), {"x": floats(*kind.shape)}


@pytest.mark.long
def test_over_a_thousand_live_tensors_and_jumps_that_take_a_register(tmp_path):
    model, feeds = graph_of("one wide Concat", 3000)
    assert_matches_reference(model, feeds, marches=["rv32imac"])
    report = product.report("compile", saved(model, tmp_path), "-o", tmp_path / "m.s", "--precision", "q16")
    assert "    jump " in (tmp_path / "m.s").read_text()
    assert report["arena_bytes"] <= 2.01 * report["outputs"][0]["bytes"]


def test_values_outlive_many_branches():
    assert_matches_reference(*graph_of("many Ifs, each an output", 150), marches=["rv64gc"])


def test_operators_of_many_inputs():
    feeds = {f"x{index}": floats(*(2, 3)[index % 2 :], seed=index) for index in range(33)}
    nodes = [f"{operator}({', '.join(feeds)})" for operator in ("Sum", "Max", "Min")]
    assert_matches_reference(nodes_model([*nodes, f"Mean({', '.join(list(feeds)[::2])})"], feeds), feeds)


@pytest.mark.parametrize("march", ["rv32imac", "rv64gcv"])
@pytest.mark.parametrize(("name", "nodes"), [("transformer blocks", 40), ("residual convolutions", 5)])
def test_repeated_blocks_share_their_code(tmp_path, name, nodes, march):
    def routines(blocks):
        model = saved(graph_of(name, blocks * nodes)[0], tmp_path)
        product.report("compile", model, "-o", tmp_path / "m.s", "--march", march)
        return (tmp_path / "m.s").read_text().count("@function")

    # A Q16.16 kernel holds the scale of its weights, of which there are few.
    assert routines(12) - routines(3) <= (2 if march == "rv32imac" else 0)


@pytest.mark.parametrize("name", ["ranged Concats", "one wide ranged Concat", "sums that share their terms"])
def test_graphs_whose_expressions_would_be_huge_as_trees(name):
    model, feeds = graph_of(name, 300)
    assert_matches_reference(model, feeds, *scaling.KINDS[name].options, marches=["rv64gc"])


def test_an_einsum_of_many_factors():
    feeds = {"x": 1 + floats(2, 3, scale=0.01)}
    node = f'Einsum<equation = "{",".join(["ab"] * 60)}->ab">({", ".join(["x"] * 60)})'
    assert_matches_reference(nodes_model([node], feeds), feeds, marches=["rv64gc"])


@pytest.mark.parametrize("pads", [[0, 0], [128, 127], [3, 0]])
def test_a_long_filter_over_a_long_signal(pads):
    feeds = {"x": floats(1, 2, 44000)}
    model = nodes_model([f"Conv<group = 2, pads = {pads}>(x, w)"], feeds, w=floats(2, 1, 256, scale=0.1))
    assert_matches_reference(model, feeds, marches=["rv32imafc"])
    assert product.compile_report(model, "--march", "rv32imafc")["code_bytes"] < 100_000
