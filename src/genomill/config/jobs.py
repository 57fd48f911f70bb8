"""The `jobs` section: how work is cut up. It never changes a result."""

from pydantic import Field

from genomill.config.base import Section


class JobSettings(Section):
    """How work is cut into jobs. Results do not depend on it."""

    threads: int = Field(default=4, ge=1)
    """The most threads that one job on a cluster asks for."""
    seconds: float = Field(default=300, gt=0)
    """The run time to aim for in one job."""
    inline_seconds: float = Field(default=30, ge=0)
    """Without a cluster, a stage shorter than this runs in the main process."""
