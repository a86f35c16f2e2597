"""The paper's image loss on the person in front of the background, against the uncut photo (section 3.4).

No mask has a say in it, so it mends the outline where masks are wrong. The background gets no gradient from it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.train.backdrop import Backdrop
from splatar.train.image_loss import image_loss
from splatar.train.lpips import LpipsLoss
from splatar.train.parts import Addon, Drawing, Pull, Turn
from splatar.train.sightings import Survey


class InSceneLoss(Addon):
    def __init__(self, backdrop: Backdrop, lpips: LpipsLoss | None) -> None:
        super().__init__()
        self.backdrop, self.lpips = backdrop, lpips

    def begin(self, body: BodyModel, survey: Survey, shrink: int) -> None:
        cameras = [sighting.target.camera for sighting in survey.sightings]
        self.photos = [self.backdrop.photo(row, camera).to(survey.device) for row, camera in enumerate(cameras)]

    def losses(self, turn: Turn, drawing: Drawing) -> list[Pull]:
        if turn.row not in self.backdrop.usable:  # its camera was not located, so the background is misplaced
            return self.lpips.losses(turn, drawing) if self.lpips else []
        behind = self.backdrop.behind(turn.row, turn.target.camera)
        pictures = [image + (1 - alpha[..., None]) * behind for image, alpha in drawing.renders]
        photo = _completed(self.photos[turn.row], pictures[-1], turn.target.occluded)
        opaque, solid = F.pad(photo, (0, 1), value=255), torch.ones_like(drawing.renders[0][1])
        pulls: list[Pull] = [(one, image_loss(one, solid, opaque, turn.background)[1]) for one in pictures]
        return pulls + (self.lpips.between(pictures, photo / 255) if self.lpips else [])


def _completed(photo: Tensor, picture: Tensor, hidden: Tensor) -> Tensor:
    """With the picture's own pixels where something hides the person."""
    own = (255 * picture.detach().flatten(0, 1)[hidden].clamp(0, 1)).round().byte()
    return photo.flatten(0, 1).index_copy(0, hidden, own).view_as(photo)
