"""Settings for all tests."""

import gc
import os

# Verify the IR after every pass, also in the processes that tests start.
os.environ.setdefault("ANFORA_VERIFY", "1")

# No folder can be made there, so each test compiles what it runs, and the user's own cache stays as it is.
os.environ["ANFORA_CACHE_DIR"] = os.devnull


def pytest_collection_finish():
    """Spare the many tests that collect garbage a walk through pytest's own objects."""
    gc.collect()
    gc.freeze()
