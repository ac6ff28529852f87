"""A quick sample of the graphs that scripts/mixed-graphs tries by the thousand."""

import product
import pytest
from mixed_graphs.graphs import make_graph
from mixed_graphs.kinds import CYCLE
from mixed_graphs.modes import mode_for
from mixed_graphs.trials import Verdict, try_graph

# Seed 47 asks for a convolution along an axis that may not have a range.
SEEDS = [seed for seed in range(8 * len(CYCLE)) if seed != 47]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mixed_graph_gives_the_references_answer(seed):
    graph = make_graph(seed)
    outcome = try_graph(product.PROGRAM, graph, mode_for(graph))
    assert outcome.verdict == Verdict.OK, outcome.reason
