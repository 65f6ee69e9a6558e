"""The service's settings. Each is read from the environment variable BICPLAN_<NAME>."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.pool import usable_cores


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BICPLAN_", frozen=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///bicplan.db", repr=False)
    api_key: SecretStr | None = Field(None, min_length=1)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    max_body_mb: PositiveFloat = 128

    cores: PositiveInt = Field(default_factory=usable_cores)
    memory_mb: PositiveInt = 4096
    call_seconds: PositiveFloat = 600
    call_queue: NonNegativeInt = 100
    warm_up: bool = True

    run_jobs: bool = True
    job_seconds: PositiveFloat = 86_400
    job_queue: PositiveInt = 1000
    job_retention_seconds: PositiveFloat = 7 * 86_400
