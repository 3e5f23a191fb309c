"""`dvc repro` on the simulated cohort, and on one of ten times the cases. Run as `cohort_size.py [CASE_SECONDS]`."""

import sys
import tempfile

from measuring import row, run_python, table

from surgest import simulate_cohort

if __name__ == "__main__":
    table("Cases", "Time", "Peak memory of a process")
    for surgeons, cases in ((12, 5), (60, 10)):
        with tempfile.TemporaryDirectory() as scratch:
            length = {"duration_s": float(sys.argv[1])} if sys.argv[1:] else {}
            workspace = simulate_cohort(scratch, surgeons=surgeons, cases_per_surgeon=cases, **length)
            run = run_python("-m", "dvc", "repro", "--quiet", cwd=workspace)
            row(str(surgeons * cases), f"{run.seconds:.0f} s", f"{run.peak_mb:.0f} MB")
