"""Settings for all tests."""

import os

# Verify the IR after every pass, also in the processes that tests start.
os.environ.setdefault("ANFORA_VERIFY", "1")
