"""Settings, read from environment variables named CABINET_<FIELD>."""

from pathlib import Path
from typing import Literal

from pydantic import DirectoryPath, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from cabinet.shared.errors import InputError

MODEL_NAMES = ("detection", "reaches", "recognition", "behavior", "damage", "shape", "decision")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CABINET_", env_ignore_empty=True)

    operator_key: SecretStr | None = None
    read_only_key: SecretStr | None = None

    database_url: SecretStr = SecretStr("sqlite:///cabinet-data/cabinet.db")
    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379")
    redis_cluster: bool = False
    partitions: PositiveInt = 1
    files_url: str = "cabinet-data/files"

    model_dir: DirectoryPath | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    model_threads: PositiveInt = 1
    workers: PositiveInt = 2

    late_frames_seconds: PositiveFloat = 30
    open_visit_seconds: PositiveFloat = 120
    decision_seconds: PositiveFloat = 120
    claim_seconds: PositiveFloat = 20
    max_open_visits: PositiveInt = 100
    max_requests_a_second: PositiveInt = 500
    max_backlog_seconds: PositiveFloat = 15
    min_confidence: float = Field(0.9, gt=0.5, lt=1)
    audit_share: float = Field(0.02, ge=0, le=1)
    evidence_days: PositiveFloat = 30
    warmest_c: float = 8
    warm_minutes: PositiveFloat = 30

    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    def model_folder(self, name: str, shipped: Path) -> Path:
        """Finds the operator's own model of that name if there is one, else the shipped one."""
        if self.model_dir is None:
            return shipped
        if (self.model_dir / "card.json").is_file():
            raise InputError(
                f"CABINET_MODEL_DIR is one model's folder; give the folder above it, which holds "
                f'folders named for their models, such as "{name}"'
            )
        held = {one.name for one in self.model_dir.glob("[!.]*")} - {"lost+found"}
        if held and held.isdisjoint(MODEL_NAMES):  # an empty one is a model rolled back
            raise InputError(
                f"CABINET_MODEL_DIR is {self.model_dir}, which has no folder named for a model: "
                + ", ".join(MODEL_NAMES)
            )
        return self.model_dir / name if (self.model_dir / name).is_dir() else shipped
