import sys

from darknetpy.cli import main

sys.exit(main())
