"""darknetpy audit"""

from argparse import Namespace

from darknetpy.api.auditing import apply_audit, audit
from darknetpy.cli.calling import call
from darknetpy.errors import UsageError


def run(values: Namespace) -> None:
    if values.apply:
        apply_audit(values.apply, values.data, dry_run=values.dry_run, verbose=True)
    elif values.dry_run:
        raise UsageError("-dry_run goes with -apply. An audit itself changes nothing.")
    elif values.data is None:
        raise UsageError("name the project or its .data file. See `darknetpy audit -help`.")
    else:
        call(audit, values, values.data, values.cfg, values.weights)
