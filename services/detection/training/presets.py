"""The sizes that the Mask R-CNN comes in."""

from dataclasses import dataclass, replace

from cabinet.services.detection.inference.card import Use


@dataclass(frozen=True)
class Preset:
    backbone: str  # a timm model
    frozen: bool  # a vision transformer, whose features are computed outside the network
    stem_layers: tuple[str, ...]  # left as they are when training on a CPU
    late_layers: tuple[str, ...]  # the paper's "stage 4 and up"
    strides: tuple[int, ...]  # of the pyramid's levels
    blocks: tuple[int, ...]  # residual blocks at each level, to make up for a small backbone
    channels: int  # of the pyramid
    hidden: int  # of the box head
    mask_channels: tuple[int, ...]
    mask_side: int
    proposals: int  # at most
    least_objectness: float  # a proposal under this is not looked at again
    regions: int  # that a training picture gives the box head, at most
    sides: dict[Use, int]  # each kind of picture is scaled to the area of this square
    stage_starts: tuple[float, float]  # of the second and third stages, as shares of the run
    last_stage_rate: float  # as a share of the learning rate


SLIM = Preset(
    backbone="mobilenetv3_large_100.ra_in1k",
    frozen=False,
    stem_layers=("conv_stem", "bn1", "blocks.0", "blocks.1", "blocks.2.0"),
    late_layers=("blocks.3", "blocks.4", "blocks.5"),
    strides=(8, 16, 32),
    blocks=(0, 1, 1),
    channels=64,
    hidden=256,
    mask_channels=(32, 32, 32),
    mask_side=24,
    proposals=64,
    least_objectness=0.12,
    regions=48,
    sides={"crops": 192, "frames": 293, "photos": 443},
    stage_starts=(0.02, 0.05),
    last_stage_rate=1,
)
DINO = replace(
    SLIM,
    backbone="vit_small_patch14_dinov2.lvd142m",
    frozen=True,
    stem_layers=(),
    late_layers=(),
    proposals=192,
    regions=128,
    sides={"crops": 192, "frames": 293, "photos": 512},
)
RESNET_50 = Preset(
    backbone="resnet50.a1_in1k",
    frozen=False,
    stem_layers=("conv1", "bn1"),
    late_layers=("layer3", "layer4"),
    strides=(4, 8, 16, 32),
    blocks=(0,) * 4,
    channels=256,
    hidden=1024,
    mask_channels=(256,) * 4,
    mask_side=28,
    proposals=1000,
    least_objectness=0,
    regions=256,
    sides={"crops": 256, "frames": 640, "photos": 640},
    stage_starts=(1 / 6, 1 / 2),  # the paper's 100, 200 and 300 epochs
    last_stage_rate=0.1,
)
PRESETS = {
    "dino": DINO,
    "slim": SLIM,
    "resnet50": RESNET_50,
    "resnet101": replace(RESNET_50, backbone="resnet101.a1_in1k"),
}
