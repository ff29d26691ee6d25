"""Two large pretrained models that propose labels: DETR for boxes, SAM 2 for masks."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model

from shared.arrays import Floats, Image, Mask
from shared.training.backbone import DEVIATION, MEAN

DETR, SAM = "facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny"
DETR_SIDE = 416
SAM_SIDE = 512  # half its native size: a quarter of the time, and ample for small photos


@dataclass(frozen=True)
class Found:
    name: str  # a COCO class
    score: float
    box: Floats


@dataclass(frozen=True)
class Proposal:
    mask: Mask
    quality: float  # SAM's own estimate of the mask's overlap with the truth


def _pixels(image: Image, side: int) -> torch.Tensor:
    rgb = cv2.cvtColor(cv2.resize(image, (side, side)), cv2.COLOR_BGR2RGB)
    return torch.from_numpy((rgb / 255 - MEAN) / DEVIATION).permute(2, 0, 1)[None].bfloat16()


class Teachers:
    def __init__(self) -> None:
        config: Any = Sam2Config.from_pretrained(SAM)
        config.vision_config.backbone_feature_sizes = [[SAM_SIDE // by] * 2 for by in (4, 8, 16)]
        config.prompt_encoder_config.image_size = SAM_SIDE
        self._sam: Any = Sam2Model.from_pretrained(SAM, config=config).bfloat16()
        self._detr: Any = DetrForObjectDetection.from_pretrained(DETR).bfloat16()
        self._embedded: tuple[Image, Any] | None = None

    @torch.inference_mode()
    def find(self, image: Image) -> list[Found]:
        output = self._detr(pixel_values=_pixels(image, DETR_SIDE))
        scores, classes = output.logits[0].float().softmax(-1)[:, :-1].max(-1)
        centres, extents = np.split(output.pred_boxes[0].float().numpy(), 2, axis=1)
        boxes = np.hstack([centres - extents / 2, centres + extents / 2]).clip(0, 1)
        boxes *= np.tile(image.shape[1::-1], 2)
        return [
            Found(self._detr.config.id2label[int(index)], float(score), box)
            for score, index, box in zip(scores, classes, boxes, strict=True)
            if score > 0.5
        ]

    def inside_box(self, image: Image, box: Floats) -> Proposal:
        scaled = box * SAM_SIDE / np.tile(image.shape[1::-1], 2)
        prompt = torch.tensor(scaled, dtype=torch.float32)[None, None]
        return self._propose(image, input_boxes=prompt, multimask_output=False)[0]

    def around_points(self, image: Image, groups: Floats) -> list[Proposal]:
        """Three masks for each group; `groups` is (groups, points, 2) in fractions of the image."""
        prompt = torch.tensor(groups * SAM_SIDE, dtype=torch.float32)[None]
        labels = torch.ones(prompt.shape[:3], dtype=torch.long)
        return self._propose(image, input_points=prompt, input_labels=labels)

    @torch.inference_mode()
    def _propose(self, image: Image, **prompt: object) -> list[Proposal]:
        if self._embedded is None or self._embedded[0] is not image:
            self._embedded = image, self._sam.get_image_embeddings(_pixels(image, SAM_SIDE))
        output = self._sam(image_embeddings=self._embedded[1], **prompt)
        logits = output.pred_masks[0].flatten(0, 1).float().numpy()
        proposals = []
        for logit, quality in zip(logits, output.iou_scores.flatten(), strict=True):
            smooth = cv2.resize(cv2.GaussianBlur(logit, (3, 3), 0), image.shape[1::-1])
            proposals.append(Proposal((smooth > 0).astype(np.uint8), float(quality)))
        return proposals
