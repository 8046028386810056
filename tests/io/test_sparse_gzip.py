import zlib

import numpy as np
import pytest

from prostate_demo.io.sparse_gzip import MAX_ZERO_RUN_BYTES, SparseGzipWriter


@pytest.mark.parametrize("seed", range(8))
def test_output_is_one_gzip_member_with_zeros_between_writes(seed):
    rng, writer, expected = np.random.default_rng(seed), SparseGzipWriter(), bytearray()
    for gap in rng.choice([0, 1, 777, 2 * MAX_ZERO_RUN_BYTES + 5], seed).tolist():
        expected += bytes(gap)
        data = rng.integers(0, 4, (3, rng.integers(1, 9000))).astype(np.float32)
        writer.write_at(len(expected), data)
        expected += data.tobytes()
    expected += bytes(seed * 1001)
    decoder = zlib.decompressobj(wbits=31)  # stops after one member, and verifies its CRC
    assert decoder.decompress(writer.finish(len(expected))) == expected
    assert (decoder.eof, decoder.unused_data) == (True, b"")
