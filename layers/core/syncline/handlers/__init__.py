"""The Lambda handlers, which translate between events and the library."""

import gc

# A cold start creates about 100,000 objects and little garbage, so it need not collect often.
gc.set_threshold(20_000)
