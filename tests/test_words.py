from bnn.words import plural


def test_only_one_is_singular():
    assert [plural(n, "block RAM") for n in (0, 1.0, 1.5, 1_234_567)] == [
        "0 block RAMs",
        "1 block RAM",
        "1.5 block RAMs",
        "1,234,567 block RAMs",
    ]
    assert [plural(n, "mismatch") for n in (1, 2)] == ["1 mismatch", "2 mismatches"]
