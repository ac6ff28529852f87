"""Matrix products, Einsum and the recurrent layers."""


def width(b):
    return b.pick([1, 2, 3, 7, 16, 19, 33])


def matmul_by_weights(b):
    x = b.operand()
    terms = x.shape[-1]
    columns = width(b)
    shape = b.pick([[terms, columns], [terms], [*x.shape[-3:-2], terms, columns]])
    b.add("MatMul", x, b.weight(shape, terms))


def matmul_of_weights(b):
    x = b.operand(ranks=range(2, 6))
    b.add("MatMul", b.weight([width(b), x.shape[-2]], x.shape[-2]), x)


def matmul_of_two(b):
    b.add("MatMul", b.operand(), b.operand())


def gram_matrix(b):
    x = b.operand(ranks=range(2, 6))
    flipped = b.add("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2], exact=True)
    b.add("MatMul", *b.shuffled([x, flipped]))


def gemm(b):
    x = b.operand(ranks=(2,))
    flips_x = b.between(0, 1)
    flips_weights = b.between(0, 1)
    terms = x.shape[1 - flips_x]
    columns = width(b)
    b.add(
        "Gemm",
        x,
        b.weight([columns, terms] if flips_weights else [terms, columns], terms),
        b.weight(b.pick([[columns], [1], [1, columns]])),
        transA=flips_x,
        transB=flips_weights,
        alpha=b.pick([1.0, -0.5]),
        beta=b.pick([1.0, 2.0]),
    )


def product(b):
    b.pick([matmul_by_weights, matmul_by_weights, gemm, gemm, matmul_of_weights, matmul_of_two, gram_matrix])(b)


def einsum(b):
    x = b.operand(ranks=(2, 3, 4))
    letters = "abcd"[: x.rank]
    shared = "".join(b.random.sample(letters, b.between(1, x.rank)))
    kept = "".join(b.random.sample(letters + "z", b.between(1, x.rank)))
    weights = b.weight([x.shape[letters.index(letter)] for letter in shared] + [3], 8)
    b.add("Einsum", x, weights, equation=f"{letters},{shared}z->{kept}")


def recurrent(b):
    x = b.operand(ranks=(3,))
    _, batch, features = x.shape
    op, gates = b.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = b.pick(["forward", "reverse", "bidirectional"])
    ways = 2 if direction == "bidirectional" else 1
    hidden = b.between(1, 6)
    attributes = {"hidden_size": hidden, "direction": direction}
    if op == "GRU":
        attributes["linear_before_reset"] = b.between(0, 1)
    first_states = [tensor for tensor in b.live if tensor.is_float and tensor.shape == [ways, batch, hidden]]
    b.add(
        op,
        x,
        b.weight([ways, gates * hidden, features], features),
        b.weight([ways, gates * hidden, hidden], hidden * 2),
        b.weight([ways, 2 * gates * hidden], 4),
        None,
        b.pick(first_states) if first_states else None,
        results=3 if op == "LSTM" else 2,
        **attributes,
    )
