"""The child process. It reads what to check from its standard input."""

import sys

from darknetpy.selfcheck import first_mismatch, read_request

sys.exit(first_mismatch(*read_request()))
