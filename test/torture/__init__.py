"""Random workloads under random faults. docs/torture.md describes it."""
