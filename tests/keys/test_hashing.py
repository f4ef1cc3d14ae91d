import numpy as np

from heldout.keys.hashing import splitmix64, to_float_bits


def test_splitmix64_matches_first_output_for_seed_0():
    assert splitmix64(np.zeros(1, np.uint64)).tolist() == [0xE220A8397B1DCDAF]


def test_float_bits_are_equal_for_signed_zeros_and_for_nans():
    bits = to_float_bits(np.array([0.0, -0.0, np.nan, -np.nan, 1.0]))
    assert bits.tolist() == [0, 0, 0x7FF8 << 48, 0x7FF8 << 48, 0x3FF0 << 48]
