"""The slim Mask R-CNN, and the paper's full-size one for comparison."""

from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from services.detection.detector import LABELS
from shared.training.backbone import STAGE_CHANNELS, MobileNet

CHANNELS = 64
LEVELS = ["0", "1", "2"]  # strides 8, 16 and 32
CLASSES = len(LABELS) + 1


class Backbone(nn.Module):
    out_channels = CHANNELS

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.body = MobileNet(pretrained)
        self.pyramid = FeaturePyramidNetwork(list(STAGE_CHANNELS), CHANNELS)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        pyramid: dict[str, Tensor] = self.pyramid(dict(zip(LEVELS, self.body(images), strict=True)))
        return pyramid


class ProposalHead(RPNHead):  # type: ignore[misc]
    def forward(self, x: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """In full precision: boxes are decoded in whatever type their offsets have."""
        scores, offsets = super().forward(x)
        return [level.float() for level in scores], [level.float() for level in offsets]


def _pooler(size: int) -> MultiScaleRoIAlign:
    # A box of 96 pixels is read from the stride-16 level.
    return MultiScaleRoIAlign(LEVELS, size, sampling_ratio=1, canonical_scale=96)


class Network(nn.Module):
    """Takes raw BGR pixels at the size they are to be looked at, and leaves masks unpasted."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        anchors = AnchorGenerator(((22, 36), (56, 84), (128, 200)), ((0.36, 1.0, 2.8),) * 3)
        self.model = MaskRCNN(
            Backbone(pretrained),
            rpn_anchor_generator=anchors,
            rpn_head=ProposalHead(CHANNELS, anchors.num_anchors_per_location()[0]),
            rpn_pre_nms_top_n_train=150,
            rpn_post_nms_top_n_train=96,
            rpn_pre_nms_top_n_test=100,
            rpn_post_nms_top_n_test=40,
            rpn_fg_iou_thresh=0.55,
            rpn_batch_size_per_image=128,
            box_roi_pool=_pooler(7),
            box_head=TwoMLPHead(CHANNELS * 7 * 7, 256),
            box_predictor=FastRCNNPredictor(256, CLASSES),
            box_batch_size_per_image=48,
            box_positive_fraction=0.35,
            box_score_thresh=0.1,
            box_nms_thresh=0.45,
            box_detections_per_img=24,
            mask_roi_pool=_pooler(12),
            mask_head=MaskRCNNHeads(CHANNELS, (32, 32, 32), 1),
            mask_predictor=MaskRCNNPredictor(32, 16, CLASSES),
        )

    def _run(
        self, images: Tensor, targets: list[dict[str, Tensor]] | None
    ) -> tuple[list[dict[str, Tensor]], dict[str, Tensor]]:
        pixels = images.permute(0, 3, 1, 2)
        sizes = [(pixels.shape[2], pixels.shape[3])] * len(images)
        features = self.model.backbone(images)
        # Anchors take the features' type, and half precision would move them by whole pixels.
        features = {level: feature.float() for level, feature in features.items()}
        proposals, first = self.model.rpn(ImageList(pixels, sizes), features, targets)
        found, second = self.model.roi_heads(features, proposals, sizes, targets)
        return found, first | second

    def losses(self, images: Tensor, targets: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        """`images` is (batch, height, width, 3) uint8."""
        return self._run(images, targets)[1]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Boxes, labels, scores and (n, 24, 24) masks for one (height, width, 3) uint8 image."""
        found = self._run(image[None], None)[0][0]
        return found["boxes"], found["labels"], found["scores"], found["masks"][:, 0]


def paper_network() -> nn.Module:
    """ResNet-101-FPN at 640 pixels with torchvision's standard heads, untrained."""
    backbone = resnet_fpn_backbone(backbone_name="resnet101", weights=None)
    network: nn.Module = MaskRCNN(backbone, CLASSES, min_size=640, max_size=640)
    return network
