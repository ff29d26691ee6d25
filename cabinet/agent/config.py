"""The agent's one file of settings."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError

from cabinet.shared.errors import InputError, explain


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class CameraConfig(Section):
    source: SecretStr  # an RTSP address may hold a password
    options: dict[str, str | int] = {}  # FFmpeg's, such as video_size and input_format
    kbit_a_second: int = Field(1200, ge=100)  # where the camera gives no H.264 or H.265

    @property
    def is_file(self) -> bool:
        source = self.source.get_secret_value()
        return "://" not in source and not source.startswith("/dev/")


class Config(Section):
    url: str = Field(pattern=r"^https?://.")
    cabinet: str = Field(min_length=1)
    key: SecretStr
    cameras: dict[Annotated[str, Field(pattern=r"^\w[\w.:@+=-]*$")], CameraConfig] = Field(
        min_length=1
    )
    spool: Path = Path("/var/lib/cabinet-agent")
    spool_mb: float = Field(500, gt=0)
    socket: Path = Path("/run/cabinet-agent/door.sock")
    relock_seconds: float = Field(10, gt=0)  # if nobody opens the door


def read_config(file: Path) -> Config:
    """Paths in it are taken from its own folder."""
    try:
        config = Config.model_validate(tomllib.loads(file.read_text("utf-8-sig")))
    except ValidationError as error:
        raise InputError(f"{file}: {explain(error.errors())}") from error
    except ValueError as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from error
    if not config.key.get_secret_value().isascii():
        raise InputError(f"{file}: key: it holds a letter that no key has; copy it again")
    cameras = dict(config.cameras)
    for name, camera in cameras.items():
        if camera.is_file:
            video = file.parent / camera.source.get_secret_value()
            if not video.is_file():
                raise InputError(f"{file}: cameras.{name}.source: there is no file {video}")
            cameras[name] = camera.model_copy(update={"source": SecretStr(str(video))})
    paths = {"spool": file.parent / config.spool, "socket": file.parent / config.socket}
    return config.model_copy(update={**paths, "cameras": cameras})
