"""From a folder of photos to rescored boxes, with DETR as the detector and DINOv2 for the scene.

    pip install torch timm transformers
    python photos_with_detr.py PHOTOS TRUTH OUTPUT.json

TRUTH labels some of the photos, under COCO's class names, in any format that jaxctx reads. The
model is fitted on those, and rescores the others. The two networks come from Hugging Face.
"""

import dataclasses
import sys

import numpy as np
import torch
import transformers

import jaxctx
from jaxctx.formats.images import find_images, read_image
from jaxctx.image_ids import match_ids

DETR, DINO = "facebook/detr-resnet-50", "facebook/dinov2-small"

photos, truth_path, output = sys.argv[1:]
truth = jaxctx.read_truth(truth_path)

detr = transformers.AutoModelForObjectDetection.from_pretrained(DETR)
dino = transformers.AutoModel.from_pretrained(DINO)
for_detr, for_dino = map(transformers.AutoImageProcessor.from_pretrained, (DETR, DINO))

results, scenes = {}, {}
with torch.inference_mode():
    for name, path in find_images(photos).items():
        image = read_image(path).copy()
        raw = detr(**for_detr(image, return_tensors="pt"))
        # Keep the weak boxes: context needs them, and may raise them.
        (results[name],) = for_detr.post_process_object_detection(raw, 0.01, [image.shape[:2]])
        scenes[name] = dino(**for_dino(image, return_tensors="pt")).pooler_output[0].numpy()

found = jaxctx.as_detections(results, classes=detr.config.id2label)
found = dataclasses.replace(found, image_features=np.stack([scenes[i] for i in found.image_ids]))

labelled = match_ids(found.image_ids, truth.image_ids, None, truth.image_files) >= 0
model = jaxctx.fit(jaxctx.load_spec("boxes-scene"), found.take_images(labelled), truth)
print(*model.describe(), sep="\n\n")

jaxctx.write_detections(jaxctx.predict(model, found.take_images(~labelled)), output)
