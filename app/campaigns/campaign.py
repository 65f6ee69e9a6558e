"""A stored campaign, as one server process holds it."""

from dataclasses import dataclass

from app.campaigns.course import Course
from app.campaigns.progress import Progress
from app.campaigns.records import CampaignSummary
from solvers.schedule.scheduler import Script


@dataclass(slots=True)
class Campaign:
    number: int
    summary: CampaignSummary
    course: Course
    stored_size: int
    _script: tuple[object, Script] | None = None

    def script(self, progress: Progress) -> Script:
        """The running segment's script. It is kept until anything that it reads changes."""
        reads = progress.stage, progress.segment, progress.phase, progress.first, progress.frozen
        if self._script is None or self._script[0] != reads:
            self._script = reads, progress.script(self.course)
        return self._script[1]
