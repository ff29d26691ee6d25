"""Large pretrained models that propose labels: DETR and OWL-ViT for boxes, SAM 2 for masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torchvision.ops import nms
from transformers import (
    AutoTokenizer,
    DetrForObjectDetection,
    OwlViTForObjectDetection,
    Sam2Config,
    Sam2Model,
    Sam2VideoConfig,
    Sam2VideoInferenceSession,
    Sam2VideoModel,
)

from cabinet.shared.training.backbone import DEVIATION, MEAN
from cabinet.shared.training.loop import device, has_bfloat16
from cabinet.shared.vision.arrays import Floats, Image, Mask

DETR, SAM = "facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny"
OWL = "google/owlvit-base-patch32"
DETR_SIDE, OWL_SIDE = 416, 768
OWL_MEAN, OWL_DEVIATION = (0.481, 0.458, 0.408), (0.269, 0.261, 0.276)
OWL_SCORE = 0.05  # its scores run low; under this it boxes furniture and print
PACKS = (
    *("a product package", "a bottle", "a tin can", "a cardboard box", "a snack bag"),
    *("a jar", "a carton", "a tube", "a fruit", "a sachet"),
)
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


def _placed(value: Any) -> Any:
    return value.to(device(), torch.bfloat16 if has_bfloat16() else torch.float32)


def _pixels(
    image: Image, side: int, mean: Sequence[float] = MEAN, deviation: Sequence[float] = DEVIATION
) -> Any:
    rgb = cv2.cvtColor(cv2.resize(image, (side, side)), cv2.COLOR_BGR2RGB)
    return _placed(torch.from_numpy((rgb / 255 - mean) / deviation).permute(2, 0, 1)[None])


def _boxes(output: Any, image: Image) -> Floats:
    centres, extents = np.split(output.pred_boxes[0].float().numpy(force=True), 2, axis=1)
    boxes = np.hstack([centres - extents / 2, centres + extents / 2]).clip(0, 1)
    return np.asarray(boxes * np.tile(image.shape[1::-1], 2), np.float32)


def _halved(config_type: Any) -> Any:
    config = config_type.from_pretrained(SAM)
    config.vision_config.backbone_feature_sizes = [[SAM_SIDE // by] * 2 for by in (4, 8, 16)]
    config.prompt_encoder_config.image_size = config.image_size = SAM_SIDE
    config.memory_attention_rope_feat_sizes = [SAM_SIDE // 16] * 2
    return config


class MaskTracker:
    """SAM 2 in its video form."""

    def __init__(self) -> None:
        self._sam = _placed(Sam2VideoModel.from_pretrained(SAM, config=_halved(Sam2VideoConfig)))

    @torch.inference_mode()
    def track(self, clip: Sequence[Image], start: int, boxes: Floats) -> dict[int, Floats]:
        """Carries pixel boxes in one frame both ways. Gives each frame's (boxes, h, w) logits."""
        size, pixels = clip[0].shape[1::-1], torch.cat([_pixels(one, SAM_SIDE) for one in clip])
        session = Sam2VideoInferenceSession(
            pixels,
            *size[::-1],
            inference_device=device(),
            dtype=pixels.dtype,
            max_vision_features_cache_size=len(clip),
        )
        for number, box in enumerate(boxes):
            corners = torch.tensor(box.reshape(1, 1, 2, 2) * SAM_SIDE / size, dtype=torch.float32)
            prompt = {"point_coords": corners, "point_labels": torch.tensor([[[2, 3]]])}
            session.add_point_inputs(session.obj_id_to_idx(number), start, prompt)
        session.obj_with_new_inputs = list(range(len(boxes)))
        logits = {}
        for backwards in (False, True):
            for output in self._sam.propagate_in_video_iterator(session, start, reverse=backwards):
                masks = output.pred_masks[:, 0].float().numpy(force=True)
                logits[output.frame_idx] = np.array([cv2.resize(one, size) for one in masks])
        return logits


class Teachers:
    def __init__(self) -> None:
        self._sam = _placed(Sam2Model.from_pretrained(SAM, config=_halved(Sam2Config)))
        self._detr = _placed(DetrForObjectDetection.from_pretrained(DETR))
        self._owl = _placed(OwlViTForObjectDetection.from_pretrained(OWL))
        words = AutoTokenizer.from_pretrained(OWL)(PACKS, padding=True, return_tensors="pt")
        self._packs = words.to(device())
        self._embedded: tuple[Image, Any] | None = None

    @torch.inference_mode()
    def find(self, image: Image) -> list[Found]:
        output = self._detr(pixel_values=_pixels(image, DETR_SIDE))
        scores, classes = output.logits[0].float().cpu().softmax(-1)[:, :-1].max(-1)
        boxes = _boxes(output, image)
        return [
            Found(self._detr.config.id2label[int(index)], float(score), box)
            for score, index, box in zip(scores, classes, boxes, strict=True)
            if score > 0.5
        ]

    @torch.inference_mode()
    def packs(self, image: Image) -> list[Floats]:
        """Boxes round whatever looks like goods for sale. COCO has no class for most of them."""
        pixels = _pixels(image, OWL_SIDE, OWL_MEAN, OWL_DEVIATION)
        output = self._owl(pixel_values=pixels, **self._packs)
        scores, boxes = output.logits[0].float().cpu().sigmoid().amax(-1), _boxes(output, image)
        kept = nms(torch.from_numpy(boxes), scores, 0.5)
        return [boxes[index] for index in kept[scores[kept] > OWL_SCORE].tolist()]

    def inside_box(self, image: Image, box: Floats) -> Proposal:
        scaled = box * SAM_SIDE / np.tile(image.shape[1::-1], 2)
        prompt = torch.tensor(scaled, dtype=torch.float32, device=device())[None, None]
        return self._propose(image, input_boxes=prompt, multimask_output=False)[0]

    def around_points(self, image: Image, groups: Floats) -> list[Proposal]:
        """Three masks for each group; `groups` is (groups, points, 2) in fractions of the image."""
        prompt = torch.tensor(groups * SAM_SIDE, dtype=torch.float32, device=device())[None]
        labels = torch.ones_like(prompt[..., 0], dtype=torch.long)
        return self._propose(image, input_points=prompt, input_labels=labels)

    @torch.inference_mode()
    def _propose(self, image: Image, **prompt: object) -> list[Proposal]:
        if self._embedded is None or self._embedded[0] is not image:
            self._embedded = image, self._sam.get_image_embeddings(_pixels(image, SAM_SIDE))
        output = self._sam(image_embeddings=self._embedded[1], **prompt)
        logits = output.pred_masks[0].flatten(0, 1).float().numpy(force=True)
        proposals = []
        for logit, quality in zip(logits, output.iou_scores.flatten().cpu(), strict=True):
            smooth = cv2.resize(cv2.GaussianBlur(logit, (3, 3), 0), image.shape[1::-1])
            proposals.append(Proposal((smooth > 0).astype(np.uint8), float(quality)))
        return proposals
