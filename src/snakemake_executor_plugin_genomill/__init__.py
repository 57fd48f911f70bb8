"""Snakemake finds executors by this package name. The profiles `sge` and `slurm` select it."""

from genomill.workflow.executor import Executor, ExecutorSettings, common_settings

__all__ = ["Executor", "ExecutorSettings", "common_settings"]
