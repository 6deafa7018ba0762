import sys

from gpu_budget.budgets import main

sys.exit(main())
