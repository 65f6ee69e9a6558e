"""An event: one recommendation, and what became of it."""

from dataclasses import dataclass


@dataclass
class Event:
    """A row of `tables.events`, with its columns in order."""

    campaign: int
    round: int
    key: str
    issued_at: float
    mode: str
    stage: int
    action: str
    rewards: str | None = None
    cancelled: bool = False

    @property
    def id(self) -> str:
        return self.key.partition(":")[2]


def event_key(campaign: int, event_id: str) -> str:
    return f"{campaign}:{event_id}"


def encode_action(atoms: list[int]) -> str:
    return ",".join(map(str, atoms))


def decode_action(action: str) -> list[int]:
    return [int(atom) for atom in action.split(",")]
